-- The in-app inbox, channels that are tried in turn, and digests.

alter table tenants add inbox_origins text[] not null default '{}';

-- Every change to an inbox takes its next version under this row's lock, so a reader who knows one
-- version can ask for all that came after it.
create table inboxes (
    recipient_id bigint primary key,
    version bigint not null,
    -- Every message up to this number is read.
    read_up_to bigint not null default 0
) with (fillfactor = 70);

create table inbox_messages (
    delivery_id uuid not null,
    recipient_id bigint not null,
    -- The versions that added it, and that last changed it.
    number bigint not null,
    version bigint not null,
    created_at timestamptz not null default now(),
    read_at timestamptz,
    archived_at timestamptz,
    -- For a sensitive one.
    keep_until timestamptz,
    environment_id integer not null,
    category_id integer not null,
    notice jsonb not null,
    primary key (recipient_id, delivery_id)
);
create index on inbox_messages (recipient_id, version);
create index on inbox_messages (recipient_id, number) where archived_at is null;
create index on inbox_messages (recipient_id) where read_at is null and archived_at is null;
create index on inbox_messages (keep_until) where keep_until is not null;

-- See `domain::cascade::Cascade`.
alter table notifications add cascade text;
alter table deliveries
    -- Its place in its cascade, from 0, and when its turn came.
    add step smallint,
    add turn_at timestamptz;

-- When to look at the cascade that a delivery is a step of. Looking too often is harmless.
create table cascade_checks (
    delivery_id uuid not null,
    at timestamptz not null,
    environment_id integer not null,
    step smallint not null
) with (
    autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 20000,
    autovacuum_vacuum_cost_delay = 0, vacuum_truncate = off
);
create index on cascade_checks (at);

-- One notification for one person, which a digest carries in place of deliveries of its own.
create table digest_events (
    notification_id uuid not null,
    recipient_id bigint not null,
    due_at timestamptz not null,
    -- When the digest goes if this is its first event.
    closes_at timestamptz not null,
    deadline timestamptz,
    digest_id uuid,
    environment_id integer not null,
    template_id integer not null,
    status text not null default 'gathering',
    key text collate "C" not null,
    -- Both only while it is gathering. See `domain::digest::Dispatch`.
    item text,
    dispatch text,
    primary key (environment_id, notification_id, recipient_id)
) with (autovacuum_vacuum_scale_factor = 0.02);
-- Not by `status`, or the planner could walk it to find one person's.
create index on digest_events (closes_at) where item is not null;
create index on digest_events (recipient_id, status, key, template_id, due_at) where recipient_id is not null;
