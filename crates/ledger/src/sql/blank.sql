with attempt as (
    update attempts set address = '', detail = null, provider_ref = null, text_digest = null
    where delivery_id = any($2)
), receipt as (
    update receipts set provider_ref = null, detail = null where about = any($2)
), event as (
    update events set detail = null where delivery_id = any($2) and detail is not null
), capture as (
    delete from sandbox_messages where environment_id = $1 and delivery_id = any($2)
), delivery as (
    update deliveries set data = null, detail = null where environment_id = $1 and id = any($2)
), notification as (
    update notifications n set key = null, content = null, data = null, attachments = null
    from unnest($3::uuid[], $4::uuid[]) range(lowest, highest)
    where n.environment_id = $1 and n.id = any(array[range.lowest]) and not exists (
        select from deliveries d
        where d.environment_id = $1 and d.id between range.lowest and range.highest
          and d.recipient_id <> all($5)
          and (select kind from recipients where id = d.recipient_id) <> 'erased'
        offset 0
    )
    returning n.id
)
delete from attachments where notification_id in (select id from notification)
