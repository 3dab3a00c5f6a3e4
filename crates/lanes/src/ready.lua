-- Marks lanes of one queue, then takes those that have been ready longest.
-- KEYS: ready times, low-water marks, the queue's scheduled jobs, its active jobs
-- ARGV: now, how many to take, then environment, ready time and low-water mark for each mark
for i = 3, #ARGV, 3 do
    redis.call('ZADD', KEYS[1], 'LT', ARGV[i + 1], ARGV[i])
    redis.call('ZADD', KEYS[2], 'LT', ARGV[i + 2], ARGV[i])
end

local lanes, since = {}, {}
if ARGV[2] ~= '0' then
    lanes = redis.call('ZRANGEBYSCORE', KEYS[1], '-inf', ARGV[1], 'LIMIT', 0, ARGV[2])
end
if #lanes > 0 then
    since = redis.call('ZMSCORE', KEYS[2], unpack(lanes))
    redis.call('ZREM', KEYS[1], unpack(lanes))
    redis.call('ZREM', KEYS[2], unpack(lanes))
end

local next_ready = redis.call('ZRANGE', KEYS[1], 0, 0, 'WITHSCORES')[2] or false
return {lanes, since, next_ready, redis.call('EXISTS', KEYS[3], KEYS[4])}
