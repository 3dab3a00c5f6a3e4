-- ARGV: for each key, the version of its settings
-- Returns for each key: calls in the last second, its ceiling, the rate that it can keep up while it
-- has one, when its pause ends, and since when and why it is broken
local replies = {}
for i, key in ipairs(KEYS) do
    local account = read(key, ARGV[i])
    local cut, paused = ceiling(account), account.paused or 0
    replies[i] = {
        (calls(account)), cut and math.ceil(cut) or false,
        -- Throttled again and again, it averages this share of the rate that was too much.
        cut and math.ceil(math.max(cut, account.cut_from * 0.8)) or false,
        paused > now and paused, account.broken or false, account.problem or false,
    }
end
return replies
