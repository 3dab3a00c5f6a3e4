-- Many days of one tenant's history, written straight to the tables: sending it would take a
-- quarter of an hour, and would all fall on one day. Needs :tenant, :deliveries and :days.
--
-- It is lopsided on purpose. Some channels, templates and statuses are everywhere, and some occur
-- only a few times, on the oldest day.
select add_partitions(7, :days + 1);
select id as environment from environments where tenant_id = :'tenant' and mode = 'live' \gset
select min(id) as category from categories where tenant_id = :'tenant' \gset
set maintenance_work_mem = '512MB';

insert into templates (tenant_id, key, name, latest_version)
select :'tenant', 'template-' || n, 'Template ' || n, 1 from generate_series(0, 20) n;
select min(id) as template from templates \gset
insert into template_versions (template_id, version, category_id, source, built, author)
select id, 1, :category + 1, jsonb_build_object('category', 'transactional', 'content', content),
    jsonb_build_object('default_locale', 'en', 'uses', '{}'::jsonb, 'contents', jsonb_build_object('', content)), 'Bench'
from templates, (values ('{"email": {"subject": "Hello", "text": "Hello"}}'::jsonb)) given(content);

insert into recipients (environment_id, kind, handle, email, phone, attributes, preferred_channels)
select :environment, 'known', 'u' || n, 'u' || n || '@bench.test', '+4477' || (10000000 + n), '{}', '{}'
from generate_series(1, :deliveries / 10) n;

-- Ten deliveries each.
create temporary table planned as
select n, at, lpad(to_hex((extract(epoch from at) * 1000)::bigint), 12, '0') || '7000' || lpad(to_hex(n), 12, '0') as prefix,
    case when n <= 3 then 20 else n % 20 end as template, case when n <= 3 then 0 else 1 + n % 20 % 3 end as category
from generate_series(1, :deliveries / 10) n,
    lateral (select now() - interval '1 day' * :days * (1 - n / (:deliveries / 10.0)) as at) timing;

insert into notifications (id, accepted_at, environment_id, category_id, template_id, template_version, priority, far_ahead, key, data)
select (prefix || '0000')::uuid, at, :environment, :category + category, :template + template, 1, 2, false, 'order-' || n, '{}'
from planned;
insert into notification_keys (environment_id, digest, fingerprint, notification_id)
select :environment, encode(substring(sha256(('keyorder-' || n)::bytea) for 16), 'hex')::uuid, gen_random_uuid(), (prefix || '0000')::uuid
from planned;

insert into deliveries (id, recipient_id, accepted_at, updated_at, due_at, expires_at, environment_id,
    category_id, template_id, weight, channel, status, priority, far_ahead, reason, account_id)
select (prefix || lpad(to_hex(ordinal), 4, '0'))::uuid,
    -- The first recipient gets one in fifty of everything.
    case when ordinal = 1 and n % 5 = 0 then 1 else 1 + (n * 10 + ordinal) % (:deliveries / 10) end,
    at, at, at, now() + interval '1 day', :environment, :category + category, :template + template, 100,
    case when n <= 3 then 'in_app' when ordinal <= 6 then 'email' when ordinal <= 9 then 'push' else 'sms' end::channel,
    status, case when n % 10000 = 9 then 1 else 2 end, false,
    case when status = 'suppressed' then case when n % 10000 = 11 then 'stop' else 'opted_out' end
        when status not in ('handed_off', 'queued') then 'rejected' end,
    -- Two accounts share the work, and a third has stood in a few times.
    case when status not in ('queued', 'suppressed') then
        lpad((case when n % 10000 = 13 then 3 else 1 + ordinal % 2 end)::text, 32, '0')::uuid end
from planned, generate_series(1, 10) ordinal, lateral (select case
    when n = 5 then 'unknown'
    when n % 1000 = 7 and ordinal = 2 then 'failed'
    when n % 20 = 8 and ordinal = 10 then 'queued'
    when ordinal = 3 then 'suppressed'
    else 'handed_off' end::status as status) outcome;

insert into waiting (delivery_id, due_at, expires_at, recipient_id, environment_id, channel, weight, priority)
select id, due_at, expires_at, recipient_id, environment_id, channel, weight, priority
from deliveries where status = 'queued';
insert into events (delivery_id, environment_id, at, status, reason)
select id, environment_id, accepted_at, status, reason from deliveries where reason is not null;
insert into sightings (environment_id, measure, delivery_id)
select environment_id, case when recipient_id % 10000 = 3 then 'complained' else 'read' end, id
from deliveries where status = 'handed_off' and recipient_id % 100 = 3;
insert into stream_totals (environment_id, channel, category_id, template_id, status, count)
select environment_id, channel, category_id, template_id, status, count(*) from deliveries group by 1, 2, 3, 4, 5;
insert into refusals (id, at, request_id, environment_id, code, key, recipients)
select (prefix || '0000')::uuid, at, gen_random_uuid(), :environment, 'duplicate', 'order-' || n, array['u' || n]
from planned where n % 10 = 0;
vacuum analyze;
checkpoint;
