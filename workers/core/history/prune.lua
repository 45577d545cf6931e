-- Drops entries from records, whose format append_and_read.lua describes.
-- KEYS: the records. ARGV[1]: JSON with format, max_pruned and prunings (by key).
local job = cjson.decode(ARGV[1])

for _, key in ipairs(KEYS) do
  local pruning = job.prunings[key]
  local stored = redis.call('HMGET', key, 'format', 'last', 'floor', 'pruned')
  -- Since the record was read, it may have been erased, or written under a longer window.
  if stored[1] == job.format and stored[2] and redis.call('TTL', key) <= pruning.retention then
    local marks = {stored[4] or ''}
    for id in pruning.ids:gmatch('%S+') do
      if redis.call('HDEL', key, 'e:' .. id) == 1 then
        marks[#marks + 1] = id:sub(1, 11) .. ' '
      end
    end
    redis.call('HSET', key, 'pruned', table.concat(marks):sub(-12 * job.max_pruned))
    if tonumber(pruning.floor) > tonumber(stored[3] or 0) then
      redis.call('HSET', key, 'floor', pruning.floor)
    end
  end
end
return 0
