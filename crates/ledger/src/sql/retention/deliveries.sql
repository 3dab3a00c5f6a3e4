with seen as (
    select id, status, step, updated_at from deliveries
    where environment_id = $1 and id > $2 and id < first_id_at($3) order by id limit $4
), ended as (
    select id from seen
    -- A route's later steps look at its earlier ones.
    where status <> 'queued' and updated_at < $3 and (step is null or not exists (
        select from deliveries where environment_id = $1 and id > seen.id
            and id <= last_id_of(seen.id) and status = 'queued' offset 0))
), attempt as (
    delete from attempts where delivery_id = any(array(select id from ended))
), event as (
    delete from events where delivery_id = any(array(select id from ended))
), receipt as (
    delete from receipts where about = any(array(select id from ended))
), delivery as (
    delete from deliveries where environment_id = $1 and id = any(array(select id from ended))
)
select id from seen order by id desc limit 1
