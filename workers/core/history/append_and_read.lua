-- Adds new entries to records, and reads the records. A record is a hash:
--   format, author
--   e:ID            "NUMBER JSON", for each entry
--   last            the last number given out
--   floor, erased   times at or before which new entries are refused
--   pruned          the starts of the latest pruned ids, which are refused at any time
-- KEYS: the records. ARGV[1]: JSON with format, ttl, budget, max_pruned and additions (by key).
-- Returns the records, and the sizes of those left untouched because `budget` fields had been read.
local job = cjson.decode(ARGV[1])

local function append(key, addition)
  local stored = redis.call('HMGET', key, 'format', 'floor', 'erased', 'pruned')
  if stored[1] and stored[1] ~= job.format then
    return 0
  end
  local floor, erased, pruned = tonumber(stored[2] or 0), tonumber(stored[3] or 0), stored[4] or ''
  local added, repeated = 0, false
  for _, entry in ipairs(addition.entries) do
    local field, mark = 'e:' .. entry.id, entry.id:sub(1, 11) .. ' '
    if redis.call('HEXISTS', key, field) == 1 then
      repeated = true
    elseif entry.time > erased and not pruned:find(mark, 1, true) then
      if entry.time > floor then
        local number = redis.call('HINCRBY', key, 'last', 1)
        redis.call('HSET', key, field, string.format('%d %s', number, entry.json))
        added = added + 1
      else
        pruned = (pruned .. mark):sub(-#mark * job.max_pruned)
      end
    end
  end
  if pruned ~= (stored[4] or '') then
    redis.call('HSET', key, 'pruned', pruned)
  end
  -- A repeat writes too, so that WAIT also covers the first try, which a replica may still lack.
  if added > 0 or repeated then
    redis.call('HSET', key, 'format', job.format, 'author', addition.author)
  end
  if added > 0 and redis.call('TTL', key) < tonumber(job.ttl) then
    redis.call('EXPIRE', key, job.ttl)
  end
  return added
end

local found, left, budget = {}, {}, job.budget
for index, key in ipairs(KEYS) do
  local size, addition = redis.call('HLEN', key), job.additions[key]
  if size > budget then
    left[#left + 1] = {index, size}
  elseif size > 0 or addition then
    budget = budget - size
    local added = addition and append(key, addition) or 0
    -- One string is cheaper to send and parse than many, and no field holds a line break.
    local lines = table.concat(redis.call('HGETALL', key), '\n')
    found[#found + 1] = {index, added, redis.call('TTL', key), lines}
  end
end
return {found, left}
