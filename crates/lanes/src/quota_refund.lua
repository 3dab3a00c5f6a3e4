-- Returns unused permits. The next draw trims a bucket to its burst.
-- ARGV: priority, then for each key: permits, and 1 if the lane has nothing more due
for i, key in ipairs(KEYS) do
    if redis.call('HEXISTS', key, 'permits') == 1 then
        redis.call('HINCRBYFLOAT', key, 'permits', ARGV[2 * i])
    end
    if ARGV[2 * i + 1] == '1' then
        redis.call('HDEL', key, 'wanted_' .. ARGV[1])
    end
end
