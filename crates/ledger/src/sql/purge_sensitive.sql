with due as (
    delete from unpurged where ctid = any(array(
        select ctid from unpurged where look_at <= now() limit $1 for update skip locked))
    returning environment_id, notification_id as id, last_id_of(notification_id) as last_id
), judged as (
    -- It is needed while a delivery waits, and until the deadline of one that could be retried, or of a
    -- push, whose app fetches it.
    select due.*, need.* from due, lateral (
        select bool_or(status = 'queued') as waits,
            max(expires_at) filter (
                where status in ('failed', 'unknown') or channel = 'push' and status in ('handed_off', 'delivered')
            ) as needed_until,
            array_agg(d.id) filter (where d.data is not null) as with_data
        from deliveries d
        where d.environment_id = due.environment_id and d.id between due.id and due.last_id
    ) need
), postponed as (
    insert into unpurged (environment_id, notification_id, look_at)
    select environment_id, id, case when waits then now() + interval '10 seconds' else needed_until end
    from judged where waits or needed_until > now()
), done as (
    select * from judged where (waits or needed_until > now()) is not true
), own as (
    update deliveries d set data = null from done, unnest(done.with_data) one(id)
    where d.environment_id = any(array[done.environment_id]) and d.id = one.id
), shared as (
    update notifications n set content = null, data = null, attachments = null from done
    where n.environment_id = any(array[done.environment_id]) and n.id = done.id
), files as (
    delete from attachments a using done where a.notification_id = any(array[done.id])
)
select count(*) as "looked_at!" from due
