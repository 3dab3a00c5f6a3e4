with removed as (delete from waiting where ctid = any($1::text[]::tid[]))
select
    d.id, (select clock_timestamp()) as "now!",
    d.category_id, d.due_at, d.expires_at, d.attempts, d.weight, d.data,
    d.earlier_attempts, d.reason as "reason: Reason",
    taken.notification_id is not null as "has_source!",
    n.template_id as "template_id?", n.template_version as "template_version?",
    n.content as "content?", n.data as "shared_data?", n.attachments as "attachments?",
    n.deadline is not null as "has_deadline!",
    d.campaign_id, c.status as "campaign_status?: CampaignStatus", c.topics as "topics?",
    r.id as recipient_id, r.environment_id, r.handle, r.kind,
    r.email, r.phone, r.name, r.locale, r.time_zone,
    r.attributes as "attributes: Attributes",
    r.preferred_channels as "preferred_channels: Vec<Channel>",
    r.preferences as "preferences: Json<Preferences>", r.consent, r.tally
from unnest($2::int[], $3::bigint[], $4::uuid[], $5::uuid[])
    taken(environment_id, recipient_id, delivery_id, notification_id)
-- The limits keep each of these a lookup by key, whatever the planner believes about the sizes.
cross join lateral (select * from recipients where id = taken.recipient_id limit 1) r
cross join lateral (
    select * from deliveries
    where environment_id = taken.environment_id and id = taken.delivery_id and id between $6 and $7
    limit 1
) d
left join lateral (
    select * from notifications
    where environment_id = taken.environment_id and id = taken.notification_id
      and id between $6 and $7
    limit 1
) n on true
left join lateral (
    select status, topics from campaigns
    where d.campaign_id is not null and taken.notification_id is not null and id = d.campaign_id limit 1
) c on true
