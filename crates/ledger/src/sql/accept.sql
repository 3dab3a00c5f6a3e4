with notification as (
    insert into notifications (
        id, environment_id, far_ahead, accepted_at, category_id, priority,
        template_id, template_version, send_at, deadline, key, content, data, sensitive, attachments,
        cascade
    )
    select * from unnest(
        $1::uuid[], $2::int[], $3::bool[], $4::timestamptz[], $5::int[], $6::smallint[],
        $7::int[], $8::int[], $9::timestamptz[], $10::timestamptz[], $11::text[], $12::text[], $13::text[],
        $29::bool[], $30::text[], $34::text[]
    )
    returning id, environment_id, sensitive, greatest(accepted_at, send_at) as due_at
), secret as (
    insert into unpurged (notification_id, environment_id, look_at)
    select id, environment_id, due_at + interval '2 seconds' from notification where sensitive
), delivery as (
    insert into deliveries (
        id, environment_id, far_ahead, accepted_at, category_id, priority, template_id,
        due_at, expires_at, recipient_id, channel, status, reason, data, weight, updated_at, campaign_id,
        step, turn_at
    )
    select * from unnest(
        $14::uuid[], $15::int[], $16::bool[], $17::timestamptz[], $18::int[], $19::smallint[], $20::int[],
        $21::timestamptz[], $22::timestamptz[], $23::bigint[], $24::channel[], $25::status[],
        $26::text[], $27::text[], $28::int[], $17::timestamptz[], $31::uuid[], $32::smallint[], $33::timestamptz[]
    )
    returning id, environment_id, accepted_at, category_id, priority, template_id,
        due_at, expires_at, recipient_id, channel, status, reason, weight, campaign_id
), queued as (
    insert into waiting (
        delivery_id, environment_id, channel, priority, due_at, expires_at, recipient_id, weight, campaign_id
    )
    select id, environment_id, channel, priority, due_at, expires_at, recipient_id, weight, campaign_id
    from delivery where status = 'queued'
), told as (
    insert into webhook_messages (webhook_id, environment_id, at, recipient_id, event, facts)
    select webhook, environment_id, accepted_at, recipient_id, 'delivery.' || status, jsonb_build_object(
        'id', id, 'campaign', campaign_id, 'channel', channel, 'status', status, 'reason', reason)
    from delivery, webhooks_for(environment_id, 'delivery.' || status) webhook
    where status <> 'queued'
), stopped as (
    insert into events (delivery_id, environment_id, at, status, reason)
    select id, environment_id, accepted_at, status, reason from delivery
    where status <> 'queued' or reason = 'standby'
)
insert into rollup_deltas (
    environment_id, minute, channel, priority, category_id, template_id, to_status, reason, campaign_id,
    count, cost
)
select environment_id, date_bin('1 minute', accepted_at, 'epoch'), channel, priority,
    category_id, template_id, status, case when status = 'suppressed' then reason end, campaign_id, count(*), 0
from delivery group by 1, 2, 3, 4, 5, 6, 7, 8, 9
