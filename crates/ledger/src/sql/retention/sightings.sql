with seen as (
    select s.* from unnest('{read,complained}'::text[]) wanted, lateral (
        select ctid as place, delivery_id as id from sightings
        where environment_id = $1 and measure = wanted and delivery_id > $2 and delivery_id < first_id_at($3)
        order by delivery_id limit $4
    ) s order by id limit $4
), gone as (
    delete from sightings where ctid = any(array(
        select place from seen
        where not exists (select from deliveries where environment_id = $1 and id = seen.id offset 0)))
)
select id from seen order by id desc limit 1
