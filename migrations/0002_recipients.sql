create type recipient_kind as enum ('known', 'guest', 'missing');

-- Every authorization and every change to a person locks this row.
create table recipients (
    id bigint primary key generated always as identity,
    environment_id integer not null references environments on delete cascade,
    kind recipient_kind not null,
    -- The tenant's own id; for a guest, its addresses.
    handle text collate "C" not null,
    email text,
    phone text,
    name text,
    locale text,
    time_zone text,
    attributes jsonb not null,
    preferred_channels channel[] not null,
    created_at timestamptz not null default now(),
    updated_at timestamptz not null default now(),
    unique (environment_id, handle, kind)
) with (fillfactor = 90);
create index on recipients (lower(email), environment_id) where email is not null;
create index on recipients (phone, environment_id) where phone is not null;

-- A token belongs to whoever registered it last, so a shared phone shows one person's messages.
create table devices (
    environment_id integer not null references environments on delete cascade,
    platform text not null,
    token text collate "C" not null,
    recipient_id bigint not null references recipients on delete cascade,
    registered_at timestamptz not null default now(),
    primary key (environment_id, platform, token)
);
create index on devices (recipient_id, registered_at);
