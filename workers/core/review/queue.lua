-- Every change to the review queue, each in one atomic step.
-- KEYS[1] is the prefix of all its keys, which holds their hash tag. ARGV[1] is a job, as JSON.
-- KEYS[2] is never written. With two missing keys, a cluster refuses the script while their slot
-- moves, where with one it would run it on the new primary, against only the keys moved so far.
--   item:KEY   a hash with no text: `digest`, `written`, `author` and `filing` of the present text,
--              `erased`, `erased:DIGEST`, `ruling:DIGEST` and `sent:ID`. It outlasts the text,
--              to know a redelivery.
--   text:KEY:DIGEST   the present text, and earlier ones that were ruled on
--   list:LIST|LABEL|LANGUAGE|COMMUNITY   a sorted set for each filter, by tier and then by arrival
--   claim:KEY, tab:TAB   who holds an item, and what a tab holds
--   expiry, keys, ruled, author:AUTHOR   the items that have text: by time, id, ruling and author
-- Times travel as strings, since cjson would round them.
local prefix, job = KEYS[1], cjson.decode(ARGV[1])
local now, TIER = tonumber(job.now), 1e10

local function call(command, key, ...) return redis.call(command, prefix .. key, ...) end
local function get(key, field) return call('HGET', 'item:' .. key, field) end
local function set(key, ...) call('HSET', 'item:' .. key, ...) end
local function text(key, digest) return 'text:' .. key .. ':' .. digest end
local function decoded(json) return json and cjson.decode(json) end
local function list(name, ...) return 'list:' .. name .. '|' .. table.concat({...}, '|') end
local function whole(name) return list(name, '', '', '') end

local function add_to(key, field, step)
  if call('HINCRBY', key, field, step) == 0 then call('HDEL', key, field) end
end

local function count(day, field, step)
  add_to('day:' .. day, field, step)
  call('EXPIRE', 'day:' .. day, job.memory)
end

-- Keeps a note of an item that has no text for as long as it may be redelivered.
local function remember(key)
  if not call('ZSCORE', 'expiry', key) then call('EXPIRE', 'item:' .. key, job.memory) end
end

local function waiting(key)
  local filing = decoded(get(key, 'filing'))
  return filing and call('ZSCORE', whole(filing.list), key) and filing
end

-- Puts an item on its lists (step 1), or takes it off them (step -1).
local function file(key, filing, step)
  local rank = filing.tier * TIER + filing.arrival
  for _, label in ipairs({'', unpack(filing.labels)}) do
    for _, language in ipairs({'', filing.language}) do
      for _, community in ipairs({'', filing.community}) do
        local name = list(filing.list, label, language, community)
        if step == 1 then call('ZADD', name, rank, key) else call('ZREM', name, key) end
      end
    end
    add_to('filters:' .. filing.list, 'label|' .. label, step)
  end
  add_to('filters:' .. filing.list, 'language|' .. filing.language, step)
  add_to('filters:' .. filing.list, 'community|' .. filing.community, step)
  add_to('places', filing.list, step * filing.places)
end

local function unlist(key)
  local filing = waiting(key)
  if filing then file(key, filing, -1) end
  call('DEL', 'claim:' .. key)
  return filing
end

-- Those of an item's texts that may still be kept.
local function digests(key)
  local found = {get(key, 'digest') or nil}
  for _, field in ipairs(call('HKEYS', 'item:' .. key)) do
    found[#found + 1] = string.match(field, '^ruling:(.+)')
  end
  return found
end

-- Deletes an item's texts. With a cause, one that awaited review is counted as dropped.
local function drop(key, cause)
  local filing = unlist(key)
  if cause and filing and filing.list == 'review' then count(job.day, 'dropped|' .. cause, 1) end
  if cause == 'overflow' and filing.list == 'block' then count(job.day, 'dropped|blocked', 1) end
  for _, digest in ipairs(digests(key)) do call('DEL', text(key, digest)) end
  call('HDEL', 'item:' .. key, 'filing')
  call('SREM', 'author:' .. (get(key, 'author') or ''), key)
  for _, index in ipairs({'expiry', 'keys', 'ruled'}) do call('ZREM', index, key) end
  remember(key)
end

local function standing_ruling(key, digest)
  local ruling = decoded(get(key, 'ruling:' .. digest))
  return ruling and ruling.decision ~= 'undo' and ruling
end

-- A key is a hash of the id and then of the community. Without one, any community will do.
local function matching(message)
  if message.key ~= message.bare then return {message.key} end
  return call('ZRANGEBYLEX', 'keys', '[' .. message.bare, '(' .. message.bare .. 'g')
end

local function is_news(new)
  local digest, written = get(new.key, 'digest'), tonumber(new.written)
  local before = tonumber(get(new.key, 'written') or '')
  local later_by = written and before and written - before or 0
  if digest == new.digest or later_by < 0 or get(new.key, 'erased:' .. new.digest) then
    return false
  end
  -- Only its time tells an edit back to a text that was ruled on from a redelivery of that text.
  if later_by == 0 and standing_ruling(new.key, new.digest) then return false end
  for _, key in ipairs({new.key, new.bare}) do
    local erased = tonumber(get(key, 'erased') or '')
    if erased and (written or 0) <= erased then return false end
  end
  return not (written and written <= tonumber(call('GET', 'forgotten:' .. new.author) or '0'))
end

local function add(new)
  local key, old = new.key, get(new.key, 'digest')
  if not (old or new.text) or not is_news(new) then return end
  local was = unlist(key)
  if old and not standing_ruling(key, old) then call('DEL', text(key, old)) end
  set(key, 'digest', new.digest, 'written', new.written)
  call('HDEL', 'item:' .. key, 'filing')
  if not new.text then return remember(key) end
  -- An edit keeps its place among the oldest, or its author could put it off for ever.
  new.filing.arrival = was and was.list == new.filing.list and was.arrival or job.now
  set(key, 'filing', cjson.encode(new.filing))
  call('PERSIST', 'item:' .. key)
  call('SET', text(key, new.digest), new.text, 'PX', job.retention)
  call('ZADD', 'expiry', now + job.retention / 1000, key)
  call('ZADD', 'keys', 0, key)
  if new.author ~= '' then
    set(key, 'author', new.author)
    call('SADD', 'author:' .. new.author, key)
  end
  if not standing_ruling(key, new.digest) then file(key, new.filing, 1) end
  local name = new.filing.list
  while tonumber(call('HGET', 'places', name) or '0') > job.capacity do
    drop(call('ZRANGE', whole(name), -1, -1)[1], 'overflow')
  end
end

local function tally(ruling, step)
  if not ruling or ruling.decision == 'undo' then return end
  for _, source in ipairs(ruling.sources or {}) do
    count(ruling.day, ruling.decision .. '|' .. source, step)
  end
end

local function record(key, digest, ruling)
  local last = decoded(get(key, 'ruling:' .. digest))
  if last and tonumber(last.at) > tonumber(ruling.at) then return end
  local filing = get(key, 'digest') == digest and decoded(get(key, 'filing'))
  if last and last.at == ruling.at and last.decision == ruling.decision then return end
  ruling.day, ruling.sources = job.day, filing and filing.sources or last and last.sources or nil
  tally(last, -1)
  tally(ruling, 1)
  set(key, 'ruling:' .. digest, cjson.encode(ruling))
  if filing and ruling.decision ~= 'undo' then
    unlist(key)
  elseif filing and not waiting(key) then
    file(key, filing, 1)
  end
  if call('EXISTS', text(key, digest)) == 1 then call('ZADD', 'ruled', now, key) end
  if call('ZCARD', 'ruled') > job.capacity then
    local first = call('ZRANGE', 'ruled', 0, 0)[1]
    if waiting(first) then call('ZREM', 'ruled', first) else drop(first) end
  end
  remember(key)
end

local function erase(key)
  local had_text = 0
  for _, digest in ipairs(digests(key)) do
    had_text = math.max(had_text, call('EXISTS', text(key, digest)))
    set(key, 'erased:' .. digest, 1)
  end
  set(key, 'erased', job.now)
  drop(key)
  return had_text
end

-- The first item from `rank` on that `accepts` takes, and its rank.
local function first(name, rank, accepts)
  local found = call('ZRANGEBYSCORE', name, rank, '+inf', 'LIMIT', 0, 1)
  local position = found[1] and call('ZRANK', name, found[1])
  while found[1] do
    found = call('ZRANGE', name, position, position, 'WITHSCORES')
    if found[1] and accepts(found[1]) then return found[1], tonumber(found[2]) end
    position = position + 1
  end
end

-- The oldest item heads one of the tiers, and there are at most a hundred.
local function oldest(name, accepts)
  local best, arrival = nil, math.huge
  local key, rank = first(name, 0, accepts)
  while key do
    if rank % TIER < arrival then best, arrival = key, rank % TIER end
    key, rank = first(name, rank - rank % TIER + TIER, accepts)
  end
  return best, arrival
end

local function claim(key)
  call('SET', 'claim:' .. key, job.tab, 'PX', job.lease)
  call('SADD', 'tab:' .. job.tab, key)
  call('PEXPIRE', 'tab:' .. job.tab, job.lease)
end

local jobs = {}

function jobs.add()
  if job.from_kafka then call('SET', 'from_kafka', 1, 'EX', job.memory) end
  for _, new in ipairs(job.items) do add(new) end
end

function jobs.close()
  for _, ruling in ipairs(job.rulings) do
    local author, found = ruling.comment.author, {}
    for _, key in ipairs(matching(ruling.comment)) do
      if author == '' or author == get(key, 'author') then found[#found + 1] = key end
    end
    local key = ruling.comment.key
    if #found == 1 and not get(key, 'digest') then key = found[1] end
    local digest = ruling.digest
    -- A ruling that names no text is about the comment as it then stood.
    if not digest and (tonumber(get(key, 'written') or '') or 0) <= tonumber(ruling.at) then
      digest = get(key, 'digest')
    end
    ruling.comment = nil
    if digest then record(key, digest, ruling) end
  end
end

-- Closes the item and adds the Decision to the feed together, so that neither can be lost.
function jobs.rule()
  local key, ruling = job.key, job.ruling
  if get(key, 'sent:' .. job.id) then return 'done' end
  if call('EXISTS', text(key, job.digest)) == 0 then return 'gone' end
  local last, standing = decoded(get(key, 'ruling:' .. job.digest)), standing_ruling(key, job.digest)
  if standing and standing.moderator ~= ruling.moderator and not job.overrule then return 'ruled' end
  ruling.at = string.format('%.6f', math.max(now, last and tonumber(last.at) + 0.001 or 0))
  call('XADD', 'feed', '*', 'decision', job.decision, 'at', ruling.at)
  record(key, job.digest, ruling)
  set(key, 'sent:' .. job.id, 1)
  if standing and get(key, 'digest') == job.digest and waiting(key) then claim(key) end
  return 'done'
end

function jobs.hold()
  -- A tab's last poll may arrive after the news that it has closed.
  if call('GET', 'closed:' .. job.tab) then return {{}, {}, 0} end
  if job.closing then call('SET', 'closed:' .. job.tab, 1, 'PX', job.lease) end
  for _, key in ipairs(call('SMEMBERS', 'tab:' .. job.tab)) do
    if call('GET', 'claim:' .. key) == job.tab then call('DEL', 'claim:' .. key) end
  end
  call('DEL', 'tab:' .. job.tab)
  local name, skipped, lost, texts = list(unpack(job.filter)), {}, {}, {}
  for _, key in ipairs(job.skipped) do skipped[key] = true end
  local function is_free(key) return not skipped[key] and not call('GET', 'claim:' .. key) end
  for key, digest in pairs(job.keep) do
    local is_kept = is_free(key) and waiting(key) and get(key, 'digest') == digest
    if is_kept then claim(key) else lost[#lost + 1] = key end
  end
  for _ = 1, job.want do
    local key = first(name, 0, is_free)
    if not key then break end
    if call('INCR', 'turn:' .. name) % job.oldest_every == 0 then key = oldest(name, is_free) end
    call('EXPIRE', 'turn:' .. name, job.memory)
    local packed = call('GET', text(key, get(key, 'digest')))
    if packed then claim(key) else drop(key, 'expiry') end
    texts[#texts + 1] = packed or nil
  end
  return {texts, lost, call('ZCARD', name)}
end

function jobs.erase()
  local erased = 0
  for _, comment in ipairs(job.comments) do
    for _, key in ipairs(matching(comment)) do erased = erased + erase(key) end
    erase(comment.key)
  end
  return erased
end

function jobs.forget()
  call('SET', 'forgotten:' .. job.author, job.now, 'EX', job.memory)
  local erased = 0
  for _, key in ipairs(call('SMEMBERS', 'author:' .. job.author)) do erased = erased + erase(key) end
  call('DEL', 'author:' .. job.author)
  return erased
end

function jobs.measure()
  local key, arrival = oldest(whole('review'), function() return true end)
  local age = key and math.floor(now - arrival) or 0
  return {call('ZCARD', whole('review')), call('ZCARD', whole('block')), age}
end

-- Redis expires the texts itself. This clears the lists of them, a part at a time.
for _, key in ipairs(call('ZRANGEBYSCORE', 'expiry', 0, now, 'LIMIT', 0, 500)) do
  drop(key, 'expiry')
end
return jobs[job.name]()
