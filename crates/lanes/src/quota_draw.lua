-- Draws permits from several accounts' buckets, on Redis' own clock.
-- ARGV: priority, then for each key: permits wanted, permits a second (0 for no limit), burst,
--       and the version of the account's settings
-- Returns for each key: permits granted, and milliseconds until asking again is worthwhile
local clock = redis.call('TIME')
local now = clock[1] * 1000 + clock[2] / 1000
local priority = tonumber(ARGV[1])
local replies = {}

for i, key in ipairs(KEYS) do
    local want, rate, burst = tonumber(ARGV[4 * i - 2]), ARGV[4 * i - 1] / 1000, tonumber(ARGV[4 * i])
    local bucket = redis.call('HMGET', key, 'wanted_1', 'wanted_2', 'permits', 'at', 'paused', 'version')
    local paused = bucket[6] == ARGV[4 * i + 1] and tonumber(bucket[5]) - now or 0
    local granted, wait = want, 0

    if paused > 0 then
        granted, wait = 0, paused
    elseif rate > 0 then
        -- A missing bucket starts empty, so that losing it cannot double a burst.
        local permits = 0
        if bucket[3] then
            permits = math.min(burst, bucket[3] + math.max(0, now - bucket[4]) * rate)
        end
        granted = math.min(want, math.floor(permits))
        for higher = 1, priority - 1 do
            if tonumber(bucket[higher] or 0) > now then granted, wait = 0, 10 end
        end
        permits = permits - granted
        if granted < want then
            wait = math.max(wait, (math.max(1, burst / 2) - permits) / rate)
            -- Keeps lower priorities off the bucket until this lane is back or has drained.
            redis.call('HSET', key, 'wanted_' .. priority, now + wait + 250)
        end
        redis.call('HSET', key, 'permits', permits, 'at', string.format('%.3f', now))
        redis.call('EXPIRE', key, 86400)
    end
    replies[i] = {granted, math.ceil(wait)}
end
return replies
