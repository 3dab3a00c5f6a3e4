with changed as (
    update deliveries d
    set status = coalesce(c.to_status, d.status),
        reason = case when c.to_status is null then d.reason else c.reason end,
        detail = case when c.to_status is null then d.detail else c.detail end,
        due_at = coalesce(c.due_at, d.due_at),
        expires_at = coalesce(c.expires_at, d.expires_at),
        attempts = coalesce(c.attempts, d.attempts),
        spent_attempts = coalesce(c.spent_attempts, d.spent_attempts),
        cost = d.cost + c.cost,
        updated_at = c.at
    from unnest(
        $1::int[], $2::uuid[], $3::timestamptz[], $4::status[], $5::status[], $6::text[], $7::text[],
        $8::timestamptz[], $9::timestamptz[], $10::int[], $11::smallint[], $12::bigint[]
    ) c(environment, id, at, from_status, to_status, reason, detail,
        due_at, expires_at, attempts, spent_attempts, cost)
    where d.environment_id = any(array[c.environment]) and d.id = c.id and d.status = c.from_status
        -- Leaves other days' partitions unopened.
        and d.id between $13 and $14
    returning d.id, d.environment_id, d.channel, d.priority, d.category_id, d.template_id,
        d.recipient_id, d.accepted_at, d.due_at, d.expires_at, d.weight, d.status,
        c.at, c.from_status, c.to_status, c.reason, c.detail, c.cost
), logged as (
    insert into events (delivery_id, environment_id, at, status, reason, detail, due_at)
    select id, environment_id, at, to_status, reason, detail,
        case when to_status = 'queued' then due_at end
    from changed where to_status <> 'handed_off'
), counted as (
    insert into rollup_deltas (
        environment_id, minute, channel, priority, category_id, template_id,
        from_status, to_status, count, cost
    )
    select environment_id, date_bin('1 minute', accepted_at, 'epoch'), channel, priority,
        category_id, template_id, from_status, status, count(*), sum(cost)
    from changed group by 1, 2, 3, 4, 5, 6, 7, 8
), queued as (
    insert into waiting (delivery_id, environment_id, channel, priority, due_at, expires_at, recipient_id, weight)
    select id, environment_id, channel, priority, due_at, expires_at, recipient_id, weight
    from changed where to_status = 'queued'
    returning environment_id, channel, priority, due_at
)
select environment_id, channel, priority as "priority: Priority", min(due_at) as "due_at!"
from queued group by 1, 2, 3
