-- Alerts, and what the operator decides about a tenant.

alter table tenants
    add muted_alerts text[] not null default '{}',
    add suspended boolean not null default false;

create table alerts (
    id uuid primary key,
    environment_id integer not null references environments on delete cascade,
    kind text not null,
    -- For one that is about an account.
    account_id uuid,
    summary text not null,
    raised_at timestamptz not null default now(),
    -- When its condition last held.
    seen_at timestamptz not null default now(),
    cleared_at timestamptz,
    -- Whether the mail about its present state has been sent.
    is_told boolean not null default false
);
create unique index on alerts (environment_id, kind, account_id) nulls not distinct
    where cleared_at is null;
create index on alerts (environment_id, id);
create index on alerts (coalesce(cleared_at, raised_at)) where not is_told;

-- Dead addresses and complaints, for an account's rates. Kept for two days.
create table mishaps (
    at timestamptz not null default now(),
    account_id uuid not null,
    is_complaint boolean not null
);
create index on mishaps (at);
