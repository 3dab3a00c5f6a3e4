-- Draws permits from several accounts' buckets.
-- ARGV: priority, then for each key: the version of its settings, permits wanted, and its limit a
--       second (0 for none) with the bucket's rate and burst
-- Returns for each key: permits, milliseconds until asking again is worthwhile, its state, and the
--       entry that stands for these permits in its log
local priority, replies = tonumber(ARGV[1]), {}
-- A second, and time for a call to reach the provider.
local WINDOW = 1025
local PROBE = 5000

-- The bucket spaces calls out. But a permit is used some time after it is drawn, so calls can
-- bunch all the same: this log of when they were made is what holds them within the limit.
local function room_in(log, account, limit)
    local logged = account.logged or 0
    while true do
        local at, count = string.match(redis.call('LINDEX', log, 0) or '', '(.*):(.*)')
        if not at then return limit, 0, 0 end
        if at + WINDOW > now then return limit - logged, logged, at + WINDOW - now end
        redis.call('LPOP', log)
        logged = logged - count
    end
end

for i, key in ipairs(KEYS) do
    local account = read(key, ARGV[5 * i - 3])
    local want, limit = tonumber(ARGV[5 * i - 2]), tonumber(ARGV[5 * i - 1])
    local rate, burst = tonumber(ARGV[5 * i]), tonumber(ARGV[5 * i + 1])
    local cut = ceiling(account)
    if cut and (limit == 0 or cut < rate) then rate, burst = cut, math.max(1, cut / 40) end
    local state, entry = account.broken and 'probing' or 'working', ''
    if account.broken then want = 1 end
    local granted, wait = want, 0

    if (account.paused or 0) > now then
        granted, wait, state = 0, account.paused - now, account.broken and 'broken' or 'throttled'
    elseif rate > 0 then
        -- A lane that gets its turn seldom would lose most of the rate to so small a burst. So each
        -- call is also charged to a deeper bucket with the same sum of rate and burst, and either
        -- may grant it. The shallow one then owes for it. Missing buckets start empty, so that
        -- losing them cannot double a burst.
        local depth = math.max(burst, math.floor((rate + burst) / 8))
        local deep_rate, permits, deep = rate + burst - depth, 0, 0
        if account.permits then
            local seconds = math.max(0, now - account.at) / 1000
            permits = math.min(burst, account.permits + seconds * rate)
            deep = math.min(depth, math.max(0, account.deep or 0) + seconds * deep_rate)
        end
        granted = math.min(want, math.floor(math.max(permits, deep)))
        for higher = 1, priority - 1 do
            if (account['wanted_' .. higher] or 0) > now then granted, wait = 0, 10 end
        end
        if limit > 0 then
            local log = key .. ':log'
            local room, logged, frees_in = room_in(log, account, limit)
            if room < granted then granted, wait = math.max(0, room), frees_in end
            if granted > 0 then
                entry = string.format('%.3f:%d', now, granted)
                redis.call('RPUSH', log, entry)
                redis.call('EXPIRE', log, 5)
            end
            redis.call('HSET', key, 'logged', logged + granted)
        end
        permits, deep = permits - granted, deep - granted
        if granted < want then
            local worth = math.max(1, burst / 3)
            local refill = math.min((worth - permits) / rate, (worth - math.max(0, deep)) / deep_rate)
            wait = math.max(wait, refill * 1000)
            -- Keeps lower priorities off the bucket until this lane is back or has drained.
            redis.call('HSET', key, 'wanted_' .. priority, now + wait + 250)
        end
        redis.call('HSET', key, 'permits', permits, 'deep', deep, 'at', string.format('%.3f', now))
    end
    if account.broken and granted > 0 then
        wait = PROBE
        redis.call('HSET', key, 'paused', now + PROBE)
    end
    replies[i] = {granted, math.ceil(wait), state, entry}
end
return replies
