-- Says what became of permits, as their calls start. The next draw trims a bucket to its burst.
-- ARGV: priority, then for each key: the version of its settings, permits drawn, permits used,
--       their entry in the log, 1 if the lane wants no more for now, and 1 if they were a probe's
for i, key in ipairs(KEYS) do
    local account = read(key, ARGV[6 * i - 4])
    local drawn, used, entry = tonumber(ARGV[6 * i - 3]), tonumber(ARGV[6 * i - 2]), ARGV[6 * i - 1]
    if used > 0 then
        local previous, count = calls(account)
        local second = math.floor(now / 1000)
        redis.call('HSET', key, 'second', second, 'previous', previous, 'count', count + used)
        redis.call('EXPIRE', key, 86400)
    elseif account.broken and ARGV[6 * i + 1] == '1' then
        -- There was nothing to probe it with.
        redis.call('HDEL', key, 'paused')
    end
    if account.permits and drawn > used then
        redis.call('HINCRBYFLOAT', key, 'permits', drawn - used)
        redis.call('HINCRBYFLOAT', key, 'deep', drawn - used)
    end
    if entry ~= '' then
        local log = key .. ':log'
        redis.call('HINCRBY', key, 'logged', used - drawn * redis.call('LREM', log, -1, entry))
        if used > 0 then
            redis.call('RPUSH', log, string.format('%.3f:%d', now, used))
            redis.call('EXPIRE', log, 5)
        end
    end
    if ARGV[6 * i] == '1' and account['wanted_' .. ARGV[1]] then
        redis.call('HDEL', key, 'wanted_' .. ARGV[1])
    end
end
