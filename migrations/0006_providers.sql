-- Routing among accounts, what they cost, and what they report back.

alter table tenants
    -- By channel: see `domain::routing::Strategy`.
    add routing jsonb not null default '{}',
    -- Null allows every country.
    add sms_countries text[],
    add monthly_budget bigint;
create index on tenants (id) where monthly_budget is not null;

alter table categories add on_unknown text not null default 'hold';

alter table provider_accounts
    add route jsonb not null default '{}',
    -- By country, in place of `price`.
    add prices jsonb not null default '{}';

-- For web push, whose token is the subscription's endpoint.
alter table devices add keys jsonb;

alter table deliveries
    -- Its attempts say how many each address has spent.
    drop spent_attempts,
    -- What it ends as if nothing better happens: a push that one device has is `handed_off`, and
    -- a message that the provider may have is `unknown`.
    add at_least status,
    -- How many attempts it had when it was last sent anew.
    add earlier_attempts integer;

alter table waiting
    -- Set while it waits for an account and not for a time: the environment's revision then.
    add held_at bigint,
    add for_budget boolean;
create index on waiting (environment_id, for_budget, held_at) where held_at is not null;

-- Of one message or segment.
alter table leases add price bigint not null default 0;

alter table attempts
    -- For an unknown outcome: its cost, should the provider turn out to have it.
    add quote bigint,
    -- Likewise: see `providers::text_digest`.
    add text_digest bigint,
    -- True once `cost` is the provider's own figure.
    add is_priced boolean;

-- The account that is charged.
alter table rollup_deltas add account_id uuid;

-- Kept outside the history, so that it outlives it.
create table spending (
    day timestamptz not null,
    account_id uuid not null,
    messages bigint not null,
    cost bigint not null,
    environment_id integer not null,
    primary key (environment_id, day, account_id)
) with (fillfactor = 70);

-- Verified receipts that have not been matched with their deliveries yet.
create table unread_receipts (
    -- The same for every copy of one receipt.
    digest uuid not null,
    delivery_id uuid,
    -- Null for an event from the API.
    account_id uuid,
    received_at timestamptz not null,
    read_at timestamptz not null,
    at timestamptz not null,
    price bigint,
    environment_id integer not null,
    fact text not null,
    provider_ref text,
    address text,
    detail text
) with (
    autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 20000,
    autovacuum_vacuum_cost_delay = 0, vacuum_truncate = off, autovacuum_analyze_threshold = 1000000
);
create index on unread_receipts (read_at);

create table receipts (
    -- Its delivery's id or, if it has none, its digest.
    about uuid not null,
    digest uuid not null,
    account_id uuid,
    received_at timestamptz not null,
    at timestamptz not null,
    price bigint,
    environment_id integer not null,
    -- The attempt's number.
    attempt integer,
    fact text not null,
    provider_ref text,
    -- The address, if it is someone's in `cc` or `bcc`.
    copy text,
    detail text
) partition by range (received_at);
create index on receipts (about);

create table callback_failures (
    hour timestamptz not null,
    account_id uuid not null references provider_accounts on delete cascade,
    count bigint not null,
    cause text not null,
    primary key (account_id, hour, cause)
);

-- Deliveries to ask the provider about: their outcome is unknown, or their price is.
create table inquiries (
    delivery_id uuid primary key,
    ask_at timestamptz not null,
    environment_id integer not null,
    round smallint not null default 0
) with (
    autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 20000,
    autovacuum_vacuum_cost_delay = 0, vacuum_truncate = off
);
create index on inquiries (ask_at);

create table daily_tables (
    parent text primary key,
    prefix text not null,
    -- Whether its partitions are ranges of ids, and not of times.
    by_id boolean not null,
    fillfactor integer not null
);
insert into daily_tables values
    ('notifications_daily', 'notifications', true, 100),
    -- Leaves room to update each row in place.
    ('deliveries_daily', 'deliveries', true, 70),
    ('refusals', 'refusals', true, 100),
    ('attempts', 'attempts', false, 100),
    ('events', 'events', false, 100),
    ('receipts', 'receipts', false, 100);

-- Makes the daily partitions from `days_back` to `days` ahead. Attaching a finished table takes a
-- weaker lock than CREATE ... PARTITION OF, which would queue behind a backup and block intake.
create or replace function add_partitions(days integer, days_back integer default 1) returns void
language plpgsql set timezone = 'UTC' as $$
declare
    parent record;
    day timestamptz;
    child text;
    bounds text[];
begin
    perform pg_advisory_xact_lock(hashtext('add_partitions'));
    for parent in select t.parent as name, t.prefix, t.by_id, t.fillfactor from daily_tables t loop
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
