-- Store.append_and_read, for Redis. A record is a hash: `format`, `author`, `last` (the last number given
-- out), `floor` and `erased` (times at or before which new entries are refused), and for each entry
-- `e:ID` = "NUMBER JSON".
-- KEYS: the records to read, then any that are only pruned.
-- ARGV[1]: JSON with format, ttl, reads (a count), prunings and additions.
local job = cjson.decode(ARGV[1])

local function writable(key)
  local format = redis.call('HGET', key, 'format')
  return not format or format == job.format
end

local function time_in(key, field)
  return tonumber(redis.call('HGET', key, field) or '0')
end

for _, pruning in ipairs(job.prunings) do
  local key = KEYS[pruning.key]
  -- A record that has expired or been erased since is left as it is.
  if redis.call('HEXISTS', key, 'last') == 1 and writable(key) then
    for _, field in ipairs(pruning.fields) do
      redis.call('HDEL', key, field)
    end
    if tonumber(pruning.floor) > time_in(key, 'floor') then
      redis.call('HSET', key, 'floor', pruning.floor)
    end
  end
end

local added = {}
for _, addition in ipairs(job.additions) do
  local key, count = KEYS[addition.key], 0
  if writable(key) then
    local floor = math.max(time_in(key, 'floor'), time_in(key, 'erased'))
    for _, entry in ipairs(addition.entries) do
      if entry.time > floor and redis.call('HEXISTS', key, entry.field) == 0 then
        local number = redis.call('HINCRBY', key, 'last', 1)
        redis.call('HSET', key, entry.field, string.format('%d %s', number, entry.json))
        count = count + 1
      end
    end
  end
  if count > 0 then
    redis.call('HSET', key, 'format', job.format, 'author', addition.author)
    redis.call('EXPIRE', key, job.ttl)
  end
  added[key] = count
end

local found = {}
for index = 1, job.reads do
  local fields = redis.call('HGETALL', KEYS[index])
  if #fields > 0 then
    -- One string is cheaper to send and parse than many, and no field holds a line break.
    found[#found + 1] = {index, added[KEYS[index]] or 0, table.concat(fields, '\n')}
  end
end
return found
