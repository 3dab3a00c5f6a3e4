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
), spent as (
    insert into spending as s (environment_id, day, account_id, messages, cost)
    -- From any other status, it corrects the price of a message that is counted already.
    select environment_id, date_bin('1 day', now(), 'epoch'), account_id,
        coalesce(sum(count) filter (where from_status in ('queued', 'unknown')), 0), sum(cost)
    from delta where account_id is not null group by 1, 3
    on conflict (environment_id, day, account_id)
    do update set messages = s.messages + excluded.messages, cost = s.cost + excluded.cost
), backlog as (
    insert into backlogs as b (environment_id, queued)
    select environment_id, sum(count) from net where status = 'queued' group by 1
    on conflict (environment_id) do update set queued = b.queued + excluded.queued
)
select count(*) as "folded!" from delta
