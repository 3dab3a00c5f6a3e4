-- Topics, segments and campaigns.

-- Who subscribes is in each recipient's preferences.
create table topics (
    environment_id integer not null references environments on delete cascade,
    key text collate "C" not null,
    name text not null,
    public boolean not null default false,
    primary key (environment_id, key)
);
create index on topics (environment_id, key) where public;
insert into topics (environment_id, key, name)
select distinct environment_id, key, key
from recipients, jsonb_array_elements_text(preferences -> 'topics') key where length(key) <= 255;

create table segments (
    environment_id integer not null references environments on delete cascade,
    key text collate "C" not null,
    name text not null,
    rule jsonb not null,
    updated_at timestamptz not null default now(),
    primary key (environment_id, key)
);

create table campaigns (
    id uuid primary key,
    environment_id integer not null references environments on delete cascade,
    -- `scheduled` is never stored: it is `running` before `starts_at`.
    status text not null,
    paused_for text,
    -- As it was written, and what its start fixed: see `domain::campaign`.
    plan jsonb not null,
    pinned jsonb,
    -- Whoever leaves one of these gets nothing more of it.
    topics text[] not null default '{}',
    created_at timestamptz not null default now(),
    started_at timestamptz,
    starts_at timestamptz,
    -- Null until its audience is gathered.
    people bigint,
    -- Expansion leaves it alone until then.
    rests_until timestamptz,
    -- How far it had come when it was last started or resumed.
    checkpoint jsonb,
    -- Set once nothing of it waits.
    ended_at timestamptz
) with (fillfactor = 50);
create index on campaigns (environment_id, id);
create index on campaigns (status) where ended_at is null;

-- The people who are still to get their deliveries. `taken` commits with those that it has made.
create table campaign_chunks (
    campaign_id uuid not null references campaigns on delete cascade,
    due_at timestamptz not null,
    channel channel not null,
    number integer not null,
    size integer not null,
    taken integer not null default 0,
    people bigint[] not null,
    primary key (campaign_id, channel, due_at, number)
);
alter table campaign_chunks alter people set storage external;

create table campaign_totals (
    campaign_id uuid not null,
    count bigint not null,
    cost bigint not null default 0,
    channel channel not null,
    -- A status, `read` or `complained`.
    measure text not null,
    -- Why they were suppressed.
    reason text not null default '',
    primary key (campaign_id, channel, measure, reason)
) with (fillfactor = 50);

alter table deliveries add campaign_id uuid;
alter table waiting add campaign_id uuid;
alter table rollup_deltas add campaign_id uuid;

-- A key that can list everyone and send to them can do all that a campaign does.
update api_keys set scopes = scopes || '{campaigns}' where scopes @> '{send,recipients}';
