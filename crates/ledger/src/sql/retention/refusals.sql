with seen as (
    select id from refusals where environment_id = $1 and id > $2 and id < first_id_at($3) order by id limit $4
), gone as (
    delete from refusals where environment_id = $1 and id = any(array(select id from seen))
)
select id from seen order by id desc limit 1
