-- Notifications and what becomes of them. These tables take thousands of rows a second, so they
-- have no foreign keys and as few indexes as will do.
--
-- Writers lock keys, then recipients, then waiting rows or leases, then deliveries.

create type status as enum (
    'queued', 'in_flight', 'handed_off', 'delivered', 'bounced',
    'failed', 'suppressed', 'expired', 'cancelled', 'unknown'
);

-- Not partitioned, because a unique key cannot span partitions.
create table notification_keys (
    -- A hash of the caller's key or, without one, the fingerprint.
    digest uuid not null,
    fingerprint uuid not null,
    notification_id uuid not null,
    -- Set only for requests without a key: the end of their duplicate window.
    expires_at timestamptz,
    environment_id integer not null,
    primary key (environment_id, digest)
) with (autovacuum_analyze_threshold = 1000000, autovacuum_vacuum_insert_threshold = 1000000);
create index on notification_keys (expires_at) where expires_at is not null;

-- History is partitioned by day. A send that is due long after it was accepted is `far_ahead`,
-- and stays out of the daily partitions so that dropping an old day cannot take it.
create table notifications (
    id uuid not null,
    accepted_at timestamptz not null,
    send_at timestamptz,
    deadline timestamptz,
    environment_id integer not null,
    category_id integer not null,
    template_id integer,
    template_version integer,
    priority smallint not null,
    far_ahead boolean not null,
    -- As its category was at acceptance, so that changing the category reveals nothing.
    sensitive boolean not null default false,
    key text,
    -- With a template: what stands in for the parts that it leaves out.
    content text,
    data text,
    -- The name, type and size of each of its rows in `attachments`.
    attachments text,
    primary key (environment_id, id, far_ahead)
) partition by list (far_ahead);
create table notifications_far_ahead partition of notifications for values in (true);
create table notifications_daily partition of notifications for values in (false)
    partition by range (id);

-- `in_flight` is never stored here: it is `queued` with a row in `leases`.
create table deliveries (
    id uuid not null,
    recipient_id bigint not null,
    accepted_at timestamptz not null,
    updated_at timestamptz not null,
    -- While queued, completes the key of its row in `waiting`.
    due_at timestamptz not null,
    expires_at timestamptz not null,
    cost bigint not null default 0,
    environment_id integer not null,
    category_id integer not null,
    template_id integer,
    -- Bytes that a worker holds while it sends this.
    weight integer not null,
    attempts integer not null default 0,
    channel channel not null,
    status status not null,
    -- Indexed in place of `status`, so that the common path never changes an indexed column.
    rare_status status generated always as (
        case when status not in ('queued', 'handed_off', 'delivered') then status end
    ) stored,
    priority smallint not null,
    spent_attempts smallint not null default 0,
    far_ahead boolean not null,
    reason text,
    detail text,
    -- Template data for this recipient alone.
    data text,
    primary key (environment_id, id, far_ahead),
    constraint in_flight_is_a_lease check (status <> 'in_flight'),
    constraint trouble_has_a_reason check (rare_status is null or reason is not null)
) partition by list (far_ahead);
create table deliveries_far_ahead partition of deliveries for values in (true);
create table deliveries_daily partition of deliveries for values in (false)
    partition by range (id);
-- These two conditions are always true. They keep the planner from choosing the indexes for a
-- lookup by id alone, which looks free while a partition is empty.
create index on deliveries (recipient_id, id, channel, category_id, template_id, rare_status)
    where recipient_id is not null;
create index on deliveries (environment_id, channel, category_id, coalesce(template_id, 0), id)
    where category_id is not null;
create index on deliveries (environment_id, rare_status, id) where rare_status is not null;

-- Deliveries that are queued and not in flight. Rows are inserted and deleted, never updated.
create table waiting (
    delivery_id uuid not null,
    due_at timestamptz not null,
    expires_at timestamptz not null,
    recipient_id bigint not null,
    environment_id integer not null,
    channel channel not null,
    weight integer not null,
    priority smallint not null,
    primary key (channel, priority, environment_id, due_at, delivery_id)
) with (
    autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 20000,
    autovacuum_vacuum_cost_delay = 0, vacuum_truncate = off, autovacuum_analyze_threshold = 1000000
);
create index on waiting (expires_at);

-- Attempts that are authorized and have no outcome yet. An outcome moves one to `attempts`.
create table leases (
    delivery_id uuid primary key,
    -- Also tells this lease from any other on the same delivery.
    authorized_at timestamptz not null,
    lapses_at timestamptz not null,
    -- Null for the sandbox.
    account_id uuid,
    environment_id integer not null,
    number integer not null,
    -- The recipient's newest consent record at the authorization; 0 if they had none.
    consent integer not null,
    spent_attempts smallint not null,
    -- Empty once the recipient is erased.
    address text not null
) with (
    autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 20000,
    autovacuum_vacuum_cost_delay = 0, vacuum_truncate = off, autovacuum_analyze_threshold = 1000000
);

create table attempts (
    delivery_id uuid not null,
    authorized_at timestamptz not null,
    finished_at timestamptz not null,
    cost bigint not null,
    account_id uuid,
    environment_id integer not null,
    number integer not null,
    consent integer not null,
    address text not null,
    outcome text not null,
    provider_ref text,
    detail text,
    primary key (delivery_id, authorized_at)
) partition by range (authorized_at);

-- Every change of status but the hand-off, which its attempt already records.
create table events (
    delivery_id uuid not null,
    at timestamptz not null,
    due_at timestamptz,
    environment_id integer not null,
    status status not null,
    reason text,
    detail text
) partition by range (at);
create index on events (delivery_id);

-- Stored just before their notification, once for all its recipients.
create table attachments (
    notification_id uuid not null,
    keep_until timestamptz not null,
    environment_id integer not null,
    position integer not null,
    bytes bytea not null,
    primary key (notification_id, position)
);
create index on attachments (keep_until);
-- Most are compressed already.
alter table attachments alter bytes set storage external;

-- Sensitive notifications that still have their content, and when to look at each again.
create table unpurged (
    notification_id uuid not null,
    look_at timestamptz not null,
    environment_id integer not null
) with (
    autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 20000,
    autovacuum_vacuum_cost_delay = 0, vacuum_truncate = off
);
create index on unpurged (look_at);

-- Sends that were refused or were duplicates. They hold no content.
create table refusals (
    id uuid not null,
    at timestamptz not null,
    request_id uuid not null,
    notification_id uuid,
    environment_id integer not null,
    code text not null,
    field text,
    key text,
    template text,
    recipients text[] not null,
    primary key (environment_id, id)
) partition by range (id);
create index on refusals (environment_id, key) where key is not null;
create index on refusals (request_id);
create index on refusals using gin (recipients);

create table sandbox_messages (
    delivery_id uuid not null,
    captured_at timestamptz not null,
    environment_id integer not null,
    channel channel not null,
    recipient text not null,
    address text not null,
    message jsonb not null,
    unsubscribe_url text,
    primary key (environment_id, delivery_id)
);
create index on sandbox_messages (captured_at);

-- Appended with each change of status, and folded into `rollups` in the background, so that
-- no send ever waits for a counter's lock.
create table rollup_deltas (
    -- The minute in which the deliveries were accepted.
    minute timestamptz not null,
    cost bigint not null,
    environment_id integer not null,
    channel channel not null,
    category_id integer not null,
    template_id integer,
    from_status status,
    to_status status not null,
    count integer not null,
    priority smallint not null
) with (
    autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 5000,
    autovacuum_vacuum_cost_delay = 0, vacuum_truncate = off, autovacuum_analyze_threshold = 1000000
);

create table rollups (
    minute timestamptz not null,
    count bigint not null,
    cost bigint not null,
    environment_id integer not null,
    channel channel not null,
    category_id integer not null,
    template_id integer,
    status status not null,
    priority smallint not null,
    unique nulls not distinct
        (environment_id, minute, channel, priority, category_id, template_id, status)
) with (fillfactor = 80);

-- A stream is the deliveries of one channel, category and template. The log reads these totals to
-- learn which streams can match a filter.
create table stream_totals (
    count bigint not null,
    environment_id integer not null,
    channel channel not null,
    category_id integer not null,
    -- 0 for inline content.
    template_id integer not null,
    status status not null,
    primary key (environment_id, channel, category_id, template_id, status)
) with (fillfactor = 50);

-- Queued deliveries per environment, as of the deltas folded so far.
create table backlogs (
    environment_id integer primary key,
    queued bigint not null
) with (fillfactor = 50);

-- Makes the daily partitions from `days_back` to `days` ahead. Attaching a finished table takes a
-- weaker lock than CREATE ... PARTITION OF, which would queue behind a backup and block intake.
create function add_partitions(days integer, days_back integer default 1) returns void
language plpgsql set timezone = 'UTC' as $$
declare
    parent record;
    day timestamptz;
    child text;
    bounds text[];
begin
    perform pg_advisory_xact_lock(hashtext('add_partitions'));
    for parent in
        select * from (values
            ('notifications_daily', 'notifications', true, 100),
            -- Leaves room to update each row in place.
            ('deliveries_daily', 'deliveries', true, 70),
            ('refusals', 'refusals', true, 100),
            ('attempts', 'attempts', false, 100),
            ('events', 'events', false, 100)
        ) as parents (name, prefix, by_id, fillfactor)
    loop
        for day in
            select date_trunc('day', now()) + n * interval '1 day'
            from generate_series(-days_back, days) n
        loop
            child := parent.prefix || to_char(day, '_YYYYMMDD');
            continue when to_regclass(child) is not null;
            select array_agg(
                case when parent.by_id
                    then rpad(lpad(to_hex((extract(epoch from edge) * 1000)::bigint), 12, '0'), 32, '0')
                    else edge::text
                end order by edge)
            into bounds from unnest(array[day, day + interval '1 day']) edge;
            -- By default a young table is vacuumed and analysed every few seconds as it grows.
            execute format(
                'create table %I (like %I including all) with (fillfactor = %s,
                    autovacuum_analyze_threshold = 1000000, autovacuum_vacuum_threshold = 1000000,
                    autovacuum_vacuum_insert_threshold = 1000000)',
                child, parent.name, parent.fillfactor);
            execute format('alter table %I attach partition %I for values from (%L) to (%L)',
                parent.name, child, bounds[1], bounds[2]);
        end loop;
    end loop;
end
$$;
