with seen as (
    select distinct notification_id as id from (
        select notification_id from digest_events
        where environment_id = $1 and notification_id > $2 and notification_id < first_id_at($3)
        order by notification_id limit $4
    ) events
), gone as (
    delete from digest_events where environment_id = $1 and notification_id = any(array(
        select id from seen
        where not exists (select from notifications where environment_id = $1 and id = seen.id offset 0)))
)
select id from seen order by id desc limit 1
