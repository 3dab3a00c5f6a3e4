with seen as (
    select ctid as place, digest, notification_id from notification_keys
    where environment_id = $1 and digest > $2 order by digest limit $4
), gone as (
    delete from notification_keys where ctid = any(array(
        select place from seen where notification_id < first_id_at($3) and not exists (
            select from notifications where environment_id = $1 and id = seen.notification_id offset 0)))
)
select digest from seen order by digest desc limit 1
