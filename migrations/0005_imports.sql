create type import_status as enum ('uploading', 'draft', 'running', 'done', 'cancelled');

create table imports (
    id uuid primary key,
    environment_id integer not null references environments on delete cascade,
    status import_status not null,
    name text not null,
    actor text not null,
    -- The file's columns and first rows, and then what each column is taken for.
    survey jsonb not null,
    plan jsonb,
    total_rows integer not null,
    created integer not null default 0,
    updated integer not null default 0,
    failed integer not null default 0,
    created_at timestamptz not null default now(),
    updated_at timestamptz not null default now()
);
create index on imports (environment_id, id);
create index on imports (updated_at) where status = 'running';

-- Rows still to be read. The transaction that applies a chunk deletes it, so each counts once.
create table import_chunks (
    import_id uuid not null references imports on delete cascade,
    number integer not null,
    rows bytea not null,
    primary key (import_id, number)
);
-- They live for seconds, and compressing them would take longer than writing them.
alter table import_chunks alter rows set storage external;

create table import_errors (
    import_id uuid not null references imports on delete cascade,
    line integer not null,
    -- Whose row it is, so that an erasure finds it.
    handle text collate "C",
    detail text not null,
    cells jsonb not null,
    primary key (import_id, line)
);
create index on import_errors using hash (handle);
