-- What every script about a provider account starts with. Times are milliseconds on Redis' clock.
local clock = redis.call('TIME')
local now = clock[1] * 1000 + clock[2] / 1000

-- The account's hash, with numbers as numbers. Its trouble is forgotten when its settings change.
local function read(key, version)
    local account, fields = {}, redis.call('HGETALL', key)
    for i = 1, #fields, 2 do
        account[fields[i]] = fields[i] == 'problem' and fields[i + 1] or tonumber(fields[i + 1])
    end
    if tonumber(version) > (account.version or 0) then
        redis.call('HDEL', key, 'paused', 'broken', 'problem', 'cut_at')
        redis.call('HSET', key, 'version', version)
        redis.call('EXPIRE', key, 86400)
        return read(key, version)
    end
    return account
end

-- Calls a second since a throttle: half the rate that was throttled, back at it after 10 s and
-- level there for a while, and then ever faster until it is no limit.
local function ceiling(account)
    local age = math.max(0, now - (account.cut_at or 0)) / 10000
    return age < 9 and account.cut_from * (1 + (age - 1) ^ 3 / 2) or nil
end

-- The calls of the last whole second, and of this one so far.
local function calls(account)
    local age = math.floor(now / 1000) - (account.second or 0)
    if age == 0 then return account.previous, account.count end
    return age == 1 and account.count or 0, 0
end

