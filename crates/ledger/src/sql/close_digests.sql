with taken as (
    select due.digest, e.*, e.deadline <= $6 is not true as is_fresh
    from unnest($1::uuid[], $2::bigint[], $3::text[], $4::int[], $5::timestamptz[])
        due(digest, recipient, key, template, closes_at),
    lateral (
        select ctid as place, notification_id, due_at, deadline, item, dispatch from digest_events
        where recipient_id = due.recipient and status = 'gathering' and key = due.key collate "C"
          and template_id = due.template and due_at <= due.closes_at
        for no key update
    ) e
), moved as (
    update digest_events
    set status = case when is_fresh then 'carried' else 'expired' end, digest_id = case when is_fresh then digest end,
        item = null, dispatch = null
    from taken where ctid = place
), ranked as (
    select *, row_number() over (partition by digest order by due_at, notification_id) as rank,
        count(*) over (partition by digest) as count
    from taken where is_fresh
)
select digest as "digest!", count as "count!",
    array_agg(item order by rank) filter (where rank <= $7) as "items!",
    min(item) filter (where rank = count) as "newest!", min(dispatch) filter (where rank = count) as "dispatch!",
    case when count(deadline) = count then max(deadline) end as deadline
from ranked group by digest, count
