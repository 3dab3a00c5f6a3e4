-- The overview's figures, by minute, hour and day.

alter table deliveries
    -- Of its last attempt.
    add account_id uuid,
    -- When it was first due, once `due_at` has moved on for any reason but its own wait.
    add eligible_at timestamptz;

alter table rollup_deltas
    add from_account uuid,
    add to_account uuid,
    -- Why they were suppressed.
    add reason text,
    -- For those handed off: microseconds from accepted to eligible, and from there to the provider.
    add waits bigint[],
    add sends bigint[];

-- Waits to be added to `figures`. Nothing that sends reads either, so they cannot hold it up.
create table figure_deltas (
    -- In which the deliveries were accepted.
    minute timestamptz not null,
    account_id uuid,
    count bigint not null,
    cost bigint not null default 0,
    environment_id integer not null,
    channel channel not null,
    category_id integer not null,
    template_id integer,
    priority smallint not null,
    -- A status, `read`, `complained`, or none for just a cost or times.
    measure text,
    reason text,
    waits bigint[],
    sends bigint[],
    receipts bigint[]
) with (
    autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 5000,
    autovacuum_vacuum_cost_delay = 0, vacuum_truncate = off, autovacuum_analyze_threshold = 1000000
);

insert into figure_deltas (minute, count, cost, environment_id, channel, category_id, template_id, priority, measure)
select minute, count, cost, environment_id, channel, category_id, template_id, priority, status from rollups;
drop table rollups;

create table figures (
    at timestamptz not null,
    -- All zeros for deliveries that no account has had.
    account_id uuid not null,
    environment_id integer not null,
    -- The period's length.
    seconds integer not null,
    channel channel not null,
    category_id integer not null,
    -- 0 for inline content.
    template_id integer not null,
    priority smallint not null,
    -- See `domain::figures::Figures::to_bytes`.
    packed bytea not null,
    primary key (environment_id, seconds, at, channel, priority, category_id, template_id, account_id)
) with (fillfactor = 80);
create index on figures (seconds, at) where seconds < 86400;
