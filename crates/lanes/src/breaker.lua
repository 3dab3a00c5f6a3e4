-- Takes news of one account. Returns the milliseconds for which it now rests.
-- KEYS: the account, and the set of those that have broken
-- ARGV: the version of its settings, the news, milliseconds to rest, the provider's words, its id
local key, news, rest = KEYS[1], ARGV[2], tonumber(ARGV[3])
local account = read(key, ARGV[1])
local paused = account.paused or 0
if account.version > tonumber(ARGV[1]) then return 0 end

if news == 'mended' then
    paused = 0
    redis.call('HDEL', key, 'broken', 'problem')
elseif news == 'throttled' then
    -- Calls that were under way together are throttled together, and count as one.
    if paused <= now then
        -- At a low rate the throttle says little about the limit.
        local from = math.max(20, calls(account))
        from = math.max(1, math.min(from, ceiling(account) or from))
        redis.call('HSET', key, 'cut_from', from, 'cut_at', now + rest)
    end
    paused = math.max(paused, now + rest)
elseif not account.broken or news == 'probe_failed' then
    local since = account.broken or now
    paused = now + math.min(60000, math.max(rest, (now - since) / 8))
    redis.call('HSET', key, 'broken', since, 'problem', ARGV[4])
    redis.call('SADD', KEYS[2], ARGV[5])
end
redis.call('HSET', key, 'paused', paused)
redis.call('EXPIRE', key, 86400)
return math.max(0, math.ceil(paused - now))
