with changed as (
    update deliveries d
    set status = coalesce(
            case when c.to_status in ('bounced', 'failed', 'suppressed', 'expired', 'cancelled', 'unknown')
                and not coalesce(c.is_proven, false) then d.at_least end,
            c.to_status, d.status),
        reason = case
            when c.to_status is null or c.is_quiet then d.reason
            when d.at_least is null or c.is_proven or c.to_status < 'bounced' then c.reason
            when d.at_least = 'unknown' then 'no_reply'
        end,
        detail = case
            when c.to_status is null then d.detail
            when d.at_least is null or c.is_proven or c.to_status < 'bounced' then c.detail
        end,
        at_least = case when c.is_proven then null else least(d.at_least, c.at_least) end,
        account_id = case when c.from_status = 'queued' then coalesce(c.account, d.account_id) else d.account_id end,
        eligible_at = case
            when c.due_at is null then d.eligible_at
            when d.step is not null and d.turn_at is null then null
            when d.attempts > 0 or c.reason is null or c.reason not in ('quiet_hours', 'preferences_changed')
                then coalesce(d.eligible_at, d.due_at)
        end,
        turn_at = case when d.step is not null then coalesce(d.turn_at, c.due_at) end,
        due_at = coalesce(c.due_at, d.due_at),
        expires_at = coalesce(c.expires_at, d.expires_at),
        attempts = coalesce(c.attempts, d.attempts),
        earlier_attempts = case when c.is_anew then d.attempts else d.earlier_attempts end,
        cost = d.cost + coalesce(c.cost, 0),
        updated_at = c.at
    from unnest(
        $1::int[], $2::uuid[], $3::timestamptz[], $4::status[], $5::status[], $6::text[], $7::text[],
        $8::timestamptz[], $9::timestamptz[], $10::int[], $11::uuid[], $12::bigint[],
        $15::status[], $16::bigint[], $17::bool[], $18::bool[], $19::bool[]
    ) c(environment, id, at, from_status, to_status, reason, detail,
        due_at, expires_at, attempts, account, cost,
        at_least, held_at, is_anew, is_quiet, is_proven)
    where d.environment_id = any(array[c.environment]) and d.id = c.id and d.status = c.from_status
        -- Leaves other days' partitions unopened. The `or` adds no row. It keeps the range from being
        -- a way into the index, which looks cheap while a day's partition is small.
        and (d.id between $13 and $14 or d.id = $13)
    returning d.id, d.environment_id, d.channel, d.priority, d.category_id, d.template_id,
        d.recipient_id, d.accepted_at, d.due_at, d.expires_at, d.weight, d.status, d.reason,
        d.campaign_id, d.step, d.account_id, d.earlier_attempts,
        greatest(d.accepted_at, coalesce(d.eligible_at, d.due_at)) as eligible_at,
        c.at, c.from_status, c.to_status, c.detail, c.account, c.cost, c.held_at, c.is_quiet, c.is_proven
), logged as (
    insert into events (delivery_id, environment_id, at, status, reason, detail, due_at)
    select id, environment_id, at, status, reason, detail, case when status = 'queued' then due_at end
    from changed
    where to_status is not null and is_quiet is null and (status <> 'handed_off' or is_proven)
), stepped as (
    insert into cascade_checks (delivery_id, environment_id, step, at)
    select id, environment_id, step, at from changed where step is not null and to_status is not null
), told as (
    insert into webhook_messages (webhook_id, environment_id, at, recipient_id, event, facts)
    select webhook, environment_id, at, recipient_id, 'delivery.' || status, jsonb_build_object(
        'id', id, 'campaign', campaign_id, 'channel', channel, 'status', status, 'reason', reason)
    from changed, webhooks_for(environment_id, 'delivery.' || status) webhook
    where status <> from_status and (select true from webhooks where environment_id = any($1) limit 1)
), counted as (
    insert into rollup_deltas (
        environment_id, minute, channel, priority, category_id, template_id,
        from_status, to_status, account_id, from_account, to_account, reason, campaign_id,
        count, cost, waits, sends
    )
    select environment_id, date_bin('1 minute', accepted_at, 'epoch'), channel, priority,
        category_id, template_id, from_status, status,
        case when cost is not null then account end,
        case when from_status = any(tried) then account_id end,
        case when status = any(tried) then account_id end,
        case when status = 'suppressed' and from_status <> status then reason end, campaign_id,
        count(*), coalesce(sum(cost), 0),
        array_agg((date_part('epoch', eligible_at - accepted_at) * 1e6)::bigint) filter (where is_timed),
        array_agg((date_part('epoch', at - eligible_at) * 1e6)::bigint) filter (where is_timed)
    from changed, lateral (select
        '{handed_off,delivered,bounced,failed,unknown}'::status[] as tried,
        status = 'handed_off' and from_status = 'queued' and earlier_attempts is null as is_timed
    ) terms
    group by 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13
), queued as (
    insert into waiting (
        delivery_id, environment_id, channel, priority, due_at, expires_at, recipient_id, weight,
        held_at, for_budget, campaign_id
    )
    select id, environment_id, channel, priority, due_at, expires_at, recipient_id, weight,
        held_at, reason = 'budget', campaign_id
    from changed where to_status = 'queued'
    returning environment_id, channel, priority, due_at
)
select environment_id, channel, priority as "priority: Priority", min(due_at) as "due_at!"
from queued group by 1, 2, 3
