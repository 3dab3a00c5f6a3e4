-- Figures by a zone's own days, and ways from any figure to its deliveries.

-- The zones that an environment's figures have been asked for in.
create table figure_zones (
    environment_id integer not null references environments on delete cascade,
    id smallint not null,
    name text not null,
    -- Its days from here on are in `figures`. It moves back until no earlier hour is left.
    kept_since timestamptz not null,
    is_whole boolean not null default false,
    primary key (environment_id, id),
    unique (environment_id, name)
);
create index on figure_zones (environment_id) where not is_whole;

alter table figures
    -- 0 for UTC.
    add zone smallint not null default 0,
    drop constraint figures_pkey,
    add primary key
        (environment_id, seconds, zone, at, channel, priority, category_id, template_id, account_id);

-- Deliveries that have been `read`, or `complained` about.
create table sightings (
    delivery_id uuid not null,
    environment_id integer not null,
    measure text not null,
    primary key (environment_id, measure, delivery_id)
);
insert into sightings (environment_id, measure, delivery_id)
select distinct environment_id, case when fact = 'complained' then fact else 'read' end, about
from receipts where fact in ('opened', 'read', 'clicked', 'complained') and copy is null and about <> digest;

create index on events (environment_id, reason, delivery_id) where reason is not null;

-- See `domain::id::first_id_at`.
create function first_id_at(at timestamptz) returns uuid language sql immutable
return rpad(lpad(to_hex((extract(epoch from at - 'epoch') * 1000)::bigint), 12, '0'), 32, '0')::uuid;
