with old as (
    select id, sensitive, greatest(accepted_at, send_at) as due_at from notifications
    where environment_id = $1 and id < first_id_at(now() - $2::int * interval '24 hours') and id > coalesce(
        (select content_id from retention_marks where environment_id = $1), '00000000-0000-0000-0000-000000000000')
    order by id limit $3
), released as (
    insert into unpurged (notification_id, environment_id, look_at)
    select id, $1, due_at + $2 * interval '24 hours' from old where not sensitive
), marked as (
    insert into retention_marks (environment_id, content_id) select $1, id from old order by id desc limit 1
    on conflict (environment_id) do update set content_id = excluded.content_id
), inboxed as (
    update inbox_messages set keep_until = now() where ctid = any(array(
        select ctid from inbox_messages
        where environment_id = $1 and keep_until is null and created_at < now() - $2 * interval '24 hours'
        limit $3 for update skip locked))
    returning 1
)
select greatest((select count(*) from old), (select count(*) from inboxed)) as "count!"
