-- Outbound webhooks.

create table webhooks (
    id uuid primary key,
    environment_id integer not null references environments on delete cascade,
    url text not null,
    events text[] not null,
    enabled boolean not null,
    sealed_secret bytea not null,
    -- The secret before it, which also signs until `overlap_until`.
    sealed_old_secret bytea,
    overlap_until timestamptz,
    created_at timestamptz not null default now()
);
create index on webhooks (environment_id);

create function webhooks_for(environment integer, event text) returns setof uuid language sql stable
as 'select id from webhooks where environment_id = environment and enabled and event = any(events) offset 0';

-- Each commits with the change that it tells of. It names its person by number, and so holds nothing to
-- erase but a suppression's address.
create table webhook_messages (
    id uuid not null
        default (left(first_id_at(clock_timestamp())::text, 14) || right(gen_random_uuid()::text, 22))::uuid,
    webhook_id uuid not null,
    at timestamptz not null default now(),
    -- Null once it is delivered or given up.
    next_at timestamptz default now(),
    recipient_id bigint,
    environment_id integer not null,
    -- Since it was made or last replayed.
    failures integer not null default 0,
    event text not null,
    facts jsonb not null,
    -- A suppression's.
    subject uuid,
    address text,
    -- The last 20: see `domain::webhook::Attempt`.
    attempts jsonb not null default '[]',
    primary key (webhook_id, id)
) with (autovacuum_vacuum_scale_factor = 0.02, autovacuum_vacuum_cost_delay = 0);
create index on webhook_messages (webhook_id, next_at) where next_at is not null;
create index on webhook_messages (subject) where subject is not null;

-- One that an erasure left has no address, and is told to nobody.
create function tell_of_suppression(it suppressions, event text) returns boolean language sql as $$
    insert into webhook_messages (webhook_id, environment_id, event, subject, address, facts)
    select webhook, it.environment_id, event, it.subject, it.address,
        jsonb_build_object('id', it.id, 'channel', it.channel, 'cause', it.cause, 'category', it.category_id)
    from webhooks_for(it.environment_id, event) webhook where it.address is not null;
    select true
$$;

-- A key that can read all that a webhook tells, and change settings, can also set one up.
update api_keys set scopes = scopes || '{webhooks}' where scopes @> '{log,recipients,settings}';
