create type recipient_kind as enum ('known', 'guest', 'missing', 'erased');

-- Every authorization and every change to a person locks this row. It has no foreign key, because
-- checking one costs a query for each row of an import.
create table recipients (
    id bigint primary key generated always as identity,
    environment_id integer not null,
    kind recipient_kind not null,
    -- The tenant's own id; for a guest, its addresses.
    handle text collate "C" not null,
    email text collate "C",
    phone text collate "C",
    name text,
    -- Lower-cased by the service, because what `lower` does depends on the database's locale.
    folded_name text collate "C",
    locale text,
    time_zone text,
    attributes jsonb not null,
    preferred_channels channel[] not null,
    -- Null while they have said nothing.
    preferences jsonb,
    -- The number of their newest consent record.
    consent integer not null default 0,
    -- What counts against their caps: see `domain::caps::Tally`.
    tally bytea,
    created_at timestamptz not null default now(),
    updated_at timestamptz not null default now(),
    unique (environment_id, kind, handle)
) with (
    fillfactor = 85, autovacuum_analyze_threshold = 200000, autovacuum_vacuum_threshold = 200000,
    autovacuum_vacuum_insert_threshold = 1000000
);
create index on recipients (environment_id, lower(email)) where email is not null;
create index on recipients (environment_id, phone) where phone is not null;
create index on recipients (environment_id, folded_name) where folded_name is not null;

create table consent_records (
    recipient_id bigint not null,
    at timestamptz not null,
    -- When the person gave it, if another system took it.
    given_at timestamptz,
    environment_id integer not null,
    number integer not null,
    via text not null,
    actor text,
    source text,
    wording text,
    change jsonb not null,
    -- Their preferences as it left them.
    preferences jsonb,
    primary key (environment_id, recipient_id, number)
) with (autovacuum_analyze_threshold = 1000000, autovacuum_vacuum_insert_threshold = 1000000);

create function keep_consent_records() returns trigger language plpgsql as $$
begin
    if tg_op = 'UPDATE'
        or exists (select from recipients where id = old.recipient_id and kind <> 'erased') then
        raise 'a consent record never changes, and goes only when its person is erased';
    end if;
    return old;
end
$$;
create trigger append_only before update or delete on consent_records
    for each row execute function keep_consent_records();

create table suppressions (
    id uuid not null,
    -- See `domain::suppression::Subject`.
    subject uuid not null,
    created_at timestamptz not null default now(),
    environment_id integer not null references environments on delete cascade,
    channel channel not null,
    -- 0 for every category.
    category_id integer not null,
    cause text not null,
    -- Null once its holder is erased.
    address text,
    detail text,
    primary key (subject, cause, category_id)
);
-- The condition is always true. It keeps the planner from walking this index to find a subject.
create unique index on suppressions (environment_id, id) where id is not null;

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
