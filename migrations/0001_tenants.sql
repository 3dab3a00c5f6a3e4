-- Tenants and what they configure. Every process caches these tables; see `revision`.

create type mode as enum ('live', 'test');
create type class as enum ('transactional', 'informational', 'promotional');
create type channel as enum ('email', 'sms', 'push', 'in_app');

create table installation (
    only_row boolean primary key default true check (only_row),
    -- Prefixes every Redis key, so that two installations can share a Redis.
    id uuid not null default gen_random_uuid(),
    -- Counts configuration changes. Its row lock makes them commit in that order.
    revision bigint not null default 0,
    -- A known text sealed with the secret, so that a wrong secret is noticed at start.
    secret_check bytea
);
insert into installation default values;

create table tenants (
    id uuid primary key,
    name text not null,
    rate_limit integer not null check (rate_limit > 0),
    backlog_limit bigint not null check (backlog_limit > 0),
    duplicate_window_seconds integer not null default 600,
    urgent_duplicate_window_seconds integer not null default 30,
    region text,
    time_zone text not null default 'UTC',
    cap_count integer,
    cap_window_seconds integer,
    promotional_daily_cap integer,
    colour text,
    logo bytea,
    -- Part of the logo's address, so that browsers and mail clients can keep it for good.
    logo_hash text generated always as (left(encode(sha256(logo), 'hex'), 16)) stored,
    created_at timestamptz not null default now()
);

create table environments (
    id integer primary key generated always as identity,
    tenant_id uuid not null references tenants on delete cascade,
    mode mode not null,
    -- The installation's revision when this tenant's configuration last changed.
    revision bigint not null default 0,
    unique (tenant_id, mode)
);
create index on environments (revision);

create table api_keys (
    id uuid primary key,
    environment_id integer not null references environments on delete cascade,
    name text not null,
    secret_hash bytea not null unique,
    -- The secret's last characters, to tell keys apart.
    hint text not null,
    scopes text[] not null,
    created_at timestamptz not null default now(),
    -- To the minute.
    last_used_at timestamptz,
    expires_at timestamptz,
    revoked_at timestamptz
);
create index on api_keys (environment_id, id);

create table categories (
    id integer primary key generated always as identity,
    tenant_id uuid not null references tenants on delete cascade,
    key text not null,
    name text not null,
    class class not null,
    required boolean not null,
    opt_in boolean not null,
    sensitive boolean not null,
    expires_in_seconds integer,
    respect_quiet_hours boolean not null,
    unique (tenant_id, key),
    constraint promotions_are_optional check (not (required and class = 'promotional'))
);

create table templates (
    id integer primary key generated always as identity,
    tenant_id uuid not null references tenants on delete cascade,
    key text not null,
    name text not null,
    latest_version integer not null,
    unique (tenant_id, key)
);

-- Never updated: notifications pin a version, and processes cache it for good.
create table template_versions (
    template_id integer not null references templates on delete cascade,
    version integer not null,
    category_id integer not null references categories,
    priority smallint check (priority between 1 and 3),
    -- As it was written, and as plain Jinja with its layout and partials in place.
    source jsonb not null,
    built jsonb not null,
    author text not null,
    created_at timestamptz not null default now(),
    primary key (template_id, version)
);

-- Versions of layouts and partials. Never updated either.
create table snippets (
    tenant_id uuid not null references tenants on delete cascade,
    kind text not null,
    key text not null,
    version integer not null,
    source text not null,
    created_at timestamptz not null default now(),
    primary key (tenant_id, kind, key, version)
);

create table publications (
    environment_id integer not null references environments on delete cascade,
    template_id integer not null,
    version integer not null,
    primary key (environment_id, template_id),
    foreign key (template_id, version) references template_versions on delete cascade
);

create table provider_accounts (
    id uuid primary key,
    environment_id integer not null references environments on delete cascade,
    name text not null,
    kind text not null,
    channel channel not null,
    sealed_settings bytea not null,
    per_second integer check (per_second > 0),
    per_day integer check (per_day > 0),
    -- Money is in millionths throughout.
    price bigint not null check (price >= 0),
    enabled boolean not null default true,
    created_at timestamptz not null default now(),
    updated_at timestamptz not null default now()
);
create index on provider_accounts (environment_id, id);

create table daily_quota_use (
    account_id uuid not null references provider_accounts on delete cascade,
    day timestamptz not null,
    used integer not null,
    primary key (account_id, day)
);
