with seen as (
    select id from notifications where environment_id = $1 and id > $2 and id < first_id_at($3) order by id limit $4
), gone as (
    delete from notifications where environment_id = $1 and id = any(array(
        select id from seen
        where not exists (
            select from deliveries
            where environment_id = $1 and id between seen.id and last_id_of(seen.id) offset 0
        ) and not exists (
            select from digest_events
            where environment_id = $1 and notification_id = seen.id and (status = 'gathering') is true offset 0
        )))
)
select id from seen order by id desc limit 1
