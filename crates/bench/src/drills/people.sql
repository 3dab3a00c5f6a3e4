-- :people recipients, each with every kind of address, dealt in turn to the live environments of :tenants.
with person as (
    insert into recipients (environment_id, kind, handle, email, phone, time_zone, attributes, preferred_channels)
    select e.id, 'known', 'p' || n, 'p' || n || '@bench.test', '+447911' || lpad(n::text, 6, '0'), 'Europe/London', '{}', '{}'
    from generate_series(0, :people - 1) n, (select :'tenants'::uuid[] as ids) given, environments e
    where e.tenant_id = ids[1 + n % cardinality(ids)] and e.mode = 'live' order by n
    returning id, environment_id, handle
)
insert into devices (environment_id, platform, token, recipient_id) select environment_id, 'fcm', handle, id from person;
vacuum analyze recipients, devices;
