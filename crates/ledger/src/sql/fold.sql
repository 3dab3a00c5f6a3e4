with delta as (
    delete from rollup_deltas where ctid = any(array(
        select ctid from rollup_deltas
        where (select pg_try_advisory_xact_lock(hashtext('fold_deltas'))) limit $1))
    returning *
), net as (
    select environment_id, channel, category_id, template_id, side.status, sum(side.count) as count
    from delta, lateral (values (to_status, count), (from_status, -count)) side(status, count)
    where side.status is not null
    group by 1, 2, 3, 4, 5
    having sum(side.count) <> 0
), figured as (
    insert into figure_deltas (
        environment_id, minute, channel, priority, category_id, template_id,
        account_id, measure, reason, count, cost, waits, sends
    )
    select environment_id, minute, channel, priority, category_id, template_id,
        side.account, side.status, side.reason, sum(side.count), sum(side.cost), null, null
    from delta, lateral (values
        (to_account, to_status, reason, count, 0), (from_account, from_status, null, -count, 0),
        (account_id, null, null, 0, cost)
    ) side(account, status, reason, count, cost)
    where side.status is not null or side.cost <> 0
    group by 1, 2, 3, 4, 5, 6, 7, 8, 9
    having sum(side.count) <> 0 or sum(side.cost) <> 0
    union all
    select environment_id, minute, channel, priority, category_id, template_id,
        to_account, null, null, 0, 0, waits, sends
    from delta where sends is not null
), totalled as (
    insert into stream_totals as s (environment_id, channel, category_id, template_id, status, count)
    select environment_id, channel, category_id, coalesce(template_id, 0), status, sum(count)
    from net group by 1, 2, 3, 4, 5
    on conflict (environment_id, channel, category_id, template_id, status)
    do update set count = s.count + excluded.count
), campaigned as (
    insert into campaign_totals as t (campaign_id, channel, measure, reason, count, cost)
    select campaign_id, channel, side.status, coalesce(side.reason, ''), sum(side.count), sum(side.cost)
    from delta, lateral (values (to_status, reason, count, cost), (from_status, null, -count, 0))
        side(status, reason, count, cost)
    where campaign_id is not null and side.status is not null group by 1, 2, 3, 4
    on conflict (campaign_id, channel, measure, reason)
    do update set count = t.count + excluded.count, cost = t.cost + excluded.cost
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
