with delta as (
    delete from rollup_deltas where ctid = any(array(
        select ctid from rollup_deltas
        where (select pg_try_advisory_xact_lock(hashtext('fold_deltas'))) limit $1))
    returning *
), net as (
    select environment_id, minute, channel, priority, category_id, template_id, side.status,
        sum(side.count) as count, sum(side.cost) as cost
    from delta, lateral (values (to_status, count, cost), (from_status, -count, 0)) side(status, count, cost)
    where side.status is not null
    group by 1, 2, 3, 4, 5, 6, 7
    having sum(side.count) <> 0 or sum(side.cost) <> 0
), rolled as (
    insert into rollups as r
        (environment_id, minute, channel, priority, category_id, template_id, status, count, cost)
    select * from net
    on conflict (environment_id, minute, channel, priority, category_id, template_id, status)
    do update set count = r.count + excluded.count, cost = r.cost + excluded.cost
), totalled as (
    insert into stream_totals as s (environment_id, channel, category_id, template_id, status, count)
    select environment_id, channel, category_id, coalesce(template_id, 0), status, sum(count)
    from net group by 1, 2, 3, 4, 5
    on conflict (environment_id, channel, category_id, template_id, status)
    do update set count = s.count + excluded.count
), backlog as (
    insert into backlogs as b (environment_id, queued)
    select environment_id, sum(count) from net where status = 'queued' group by 1
    on conflict (environment_id) do update set queued = b.queued + excluded.queued
)
select count(*) as "folded!" from delta
