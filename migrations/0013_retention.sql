-- How long a tenant's messages are kept, deleted tenants, and noticing a restored dump.

alter table tenants
    -- Null keeps them for good.
    add keep_content_days integer,
    add keep_history_days integer,
    -- Its row and its environments stay, empty, for the caches and queues that still name them.
    add deleted_at timestamptz;

create table retention_marks (
    environment_id integer primary key references environments on delete cascade,
    -- Notifications up to this one have been put in `unpurged`.
    content_id uuid not null default '00000000-0000-0000-0000-000000000000',
    -- The cutoff of the last whole pass over its history.
    history_before timestamptz not null default 'epoch'
);
create index on inbox_messages (environment_id, created_at) where keep_until is null;

-- Tells this database from a copy that was restored from its dump.
alter table installation add home text;
create function this_home() returns text language sql stable as $$
    select concat_ws(' ', system_identifier, 'installation'::regclass::oid) from pg_control_system()
$$;
update installation set home = this_home();
