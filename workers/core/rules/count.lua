-- Counts.count, for Redis: counts.py has the same steps. A counter is a sorted set, scored by time,
-- whose members are the hashes of a comment and of its unit (16 digits each) and then its count.
-- KEYS: the counters. ARGV[1]: JSON with the limits, `write` and, for each key, its tallies.
local job = cjson.decode(ARGV[1])

local function exact(number)
  return string.format('%.17g', number)
end

local function events_near(key, at, within)
  local flat = redis.call(
    'ZRANGEBYSCORE', key, '(' .. exact(at - within), '(' .. exact(at + within), 'WITHSCORES')
  local events = {}
  for index = 1, #flat, 2 do
    local member = flat[index]
    events[#events + 1] = {
      comment = member:sub(1, 16), unit = member:sub(17, 32),
      value = tonumber(member:sub(33)), time = tonumber(flat[index + 1]),
    }
  end
  return events
end

local function known_count(near, comment, unit, at, at_least, within)
  local width = within / job.slices
  local slice = math.floor(at / width)
  local seen, units, own, highest = {}, 0, 0, 0
  for _, event in ipairs(near) do
    if event.comment == comment then
      return event.value
    elseif math.floor(event.time / width) == slice then
      if event.unit == unit then
        own, highest = own + 1, math.max(highest, event.value)
      elseif not seen[event.unit] then
        seen[event.unit], units = true, units + 1
      end
    end
  end
  if own >= job.per_unit then
    return highest
  elseif own == 0 and units >= at_least then
    return at_least
  end
end

local function busiest(near, unit, within)
  local held, units, most, oldest = {[unit] = 1}, 1, 1, 1
  local function add(key, step)
    local before = held[key] or 0
    held[key] = before + step
    if before == 0 or held[key] == 0 then
      units = units + step
    end
  end
  for _, event in ipairs(near) do
    add(event.unit, 1)
    while near[oldest].time <= event.time - within do
      add(near[oldest].unit, -1)
      oldest = oldest + 1
    end
    most = math.max(most, units)
  end
  return most
end

local function count(key, comment, unit, at, at_least, within)
  local near = events_near(key, at, within)
  local value = known_count(near, comment, unit, at, at_least, within)
  if not value then
    value = math.min(busiest(near, unit, within), at_least)
    if job.write then
      redis.call('ZADD', key, exact(at), comment .. unit .. string.format('%d', value))
      redis.call('ZREMRANGEBYRANK', key, 0, string.format('%d', -job.most_events - 1))
    end
  end
  if job.write then
    redis.call('EXPIRE', key, string.format('%d', math.ceil(within + job.grace)))
  end
  return value
end

local values = {}
for index, key in ipairs(KEYS) do
  for _, tally in ipairs(job.tallies[index]) do
    values[#values + 1] = count(key, tally[1], tally[2], tally[3], tally[4], tally[5])
  end
end
return values
