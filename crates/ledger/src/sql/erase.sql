with device as (
    delete from devices where recipient_id = any($2)
), inbox as (
    delete from inbox_messages where recipient_id = any($2)
), event as (
    delete from digest_events where recipient_id = any($2) returning notification_id
), event_key as (
    update notifications n set key = null
    where environment_id = $1 and id = any(array(select notification_id from event)) and not exists (
        select from digest_events where environment_id = $1 and notification_id = n.id and recipient_id <> all($2)
    )
), refusal as (
    update refusals set key = null, recipients = array(select unnest(recipients) except select unnest($3::text[]))
    where environment_id = $1 and recipients && $3
), bad_row as (
    update import_errors set handle = null, detail = 'This row was erased.', cells = '[]'
    where handle = any($3) and (select environment_id from imports where id = import_id) = $1
)
update recipients
set kind = 'erased', handle = id::text, email = null, phone = null, name = null, folded_name = null,
    locale = null, time_zone = null, attributes = '{}', preferred_channels = '{}',
    preferences = null, consent = 0, tally = null, updated_at = now()
where id = any($2)
