-- The highest id that a notification's deliveries can have, given its id or any of theirs.
-- See `domain::id::NotificationId::deliveries`.
create function last_id_of(id uuid) returns uuid language sql immutable
return (left(id::text, 32) || 'ffff')::uuid;
