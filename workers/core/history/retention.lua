-- Returns the longest retention that a process has claimed lately. A claim lasts as long as it says.
-- KEYS[1]: the claim. ARGV[1]: this process's retention, in seconds.
local longest = tonumber(redis.call('GET', KEYS[1]) or 0)
if tonumber(ARGV[1]) < longest then
  return longest
end
redis.call('SET', KEYS[1], ARGV[1], 'EX', ARGV[1])
return tonumber(ARGV[1])
