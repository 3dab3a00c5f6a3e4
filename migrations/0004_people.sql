-- The people who use the dashboard. None of this is cached, so that a change holds at once.

create type role as enum ('owner', 'admin', 'developer', 'viewer');
create type link_purpose as enum ('sign_up', 'password', 'invitation');

create table users (
    id uuid primary key,
    email text not null,
    -- Null until they have followed a link to their address.
    password_hash text,
    sealed_totp_secret bytea,
    -- The last 30-second step whose code was used. Null until a code has proved the secret.
    totp_step bigint,
    recovery_hashes bytea[] not null default '{}',
    created_at timestamptz not null default now()
);
create unique index on users (lower(email));

create table members (
    tenant_id uuid not null references tenants on delete cascade,
    user_id uuid not null references users on delete cascade,
    role role not null,
    created_at timestamptz not null default now(),
    primary key (tenant_id, user_id)
);
create index on members (user_id);

-- Emailed, and good for one use.
create table links (
    id uuid primary key,
    token_hash bytea not null unique,
    purpose link_purpose not null,
    email text not null,
    -- The name of the tenant that a sign-up will create.
    tenant_name text,
    tenant_id uuid,
    role role,
    invited_by uuid,
    expires_at timestamptz not null,
    -- An invitation goes when the member who made it does.
    foreign key (tenant_id, invited_by) references members on delete cascade,
    constraint invitations_name_a_role
        check ((purpose = 'invitation') = (tenant_id is not null and role is not null))
);
create index on links (lower(email));
create index on links (tenant_id);

-- The table of tower-sessions. A session only names a sign-in, because saving one can bring it back
-- after it was deleted.
create table sessions (
    id text primary key,
    data bytea not null,
    expiry_date timestamptz not null
);

create table sign_ins (
    id uuid primary key,
    user_id uuid not null references users on delete cascade,
    awaits_code boolean not null,
    user_agent text not null,
    address text not null,
    created_at timestamptz not null default now(),
    last_seen_at timestamptz not null default now(),
    expires_at timestamptz not null
);
create index on sign_ins (user_id);

create table throttles (
    subject_hash bytea primary key,
    tries integer not null,
    resets_at timestamptz not null
);

create table audit_entries (
    id uuid not null,
    tenant_id uuid not null references tenants on delete cascade,
    at timestamptz not null default now(),
    -- Null for what is not one environment's.
    mode mode,
    -- As text, so that an entry outlives the member or key that it names.
    actor text not null,
    action text not null,
    primary key (tenant_id, id)
);
