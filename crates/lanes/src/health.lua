-- ARGV: for each key, the version of its settings
-- Returns for each key: calls in the last second, its ceiling, when its pause ends, and since when
-- and why it is broken
local replies = {}
for i, key in ipairs(KEYS) do
    local account = read(key, ARGV[i])
    local cut, paused = ceiling(account), account.paused or 0
    replies[i] = {
        (calls(account)), cut and math.ceil(cut) or false, paused > now and paused,
        account.broken or false, account.problem or false,
    }
end
return replies
