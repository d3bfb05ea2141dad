-- KEYS starts with ARGV[1] keys that hold no usage: a route key (see script.go), and a receipt.
-- ARGV[2] is the batch's number (receipt.lua), and ARGV[3] is latestKnown (prelude.lua).
--
-- Each further ARGV is an op, in JSON: [verb, keys, times, terms of a limit...]. It is done so many
-- times over to each of the next so many of KEYS.
--
-- The reply is the time, the batch's fate, its shortfalls, and then each key's value before and after.
-- A shortfall is " place:times": the limit at that place, counting every limit of every key, was charged
-- so many times fewer than a take or a ban asked.

-- A shadow that has a ban says so in place of true, and takes nothing during that ban.
local function shadowFits(limit, limits, times)
  local ban = limit.shadow == 'bans' and limits['ban-shadow']
  return limit.methods.fits(limit, times) and (not ban or ban.methods.fits(ban))
end

-- Charges so many requests to every limit or to none, and returns whether it did. A lone request passes
-- over a shadow that it does not fit. Several do not, since the first of them might.
local function take(limits, times)
  local last = #limits
  for i = 1, last do
    local limit = limits[i]
    if not (limit.shadow and times == 1 or limit.methods.fits(limit, times)) then
      return false
    end
  end
  for i = 1, last do
    local limit = limits[i]
    if not limit.shadow or shadowFits(limit, limits, times) then
      limit.methods.charge(limit, times)
      limit.charged = limit.charged + times
    end
  end
  return true
end

local function settle(limits)
  for _, limit in ipairs(limits) do
    if limit.mark >= 0 then
      limit.methods.settle(limit)
    end
  end
end

local function repay(limits)
  for _, limit in ipairs(limits) do
    limit.methods.repay(limit)
  end
end

local function adjust(limits)
  for _, limit in ipairs(limits) do
    if limit.methods.credit and limit.amount ~= 0 then
      limit.methods[limit.amount > 0 and 'settle' or 'credit'](limit)
    end
  end
end

local function ban(limits)
  for _, limit in ipairs(limits) do
    if limit.first and limit.methods.fits(limit) then
      limit.methods.start(limit)
      limit.charged = limit.charged + 1
    end
  end
end

-- It names no limits, so all sections are among the others. Held slots stay held, and so do sections of a
-- kind that only a later release knows.
local function reset(limits)
  local forgotten = { token = true, leaky = true, fixed = true, sliding = true, ban = true }
  decode(limits, (string.gsub(others, '((%a*)[^ ]*) [^;]*;', function(shape, kind)
    return forgotten[kind] and not match(shape, '%-queue$') and ''
  end)))
end

-- A peek is done no times, so it needs no function.
local verbs = { take = take, settle = settle, repay = repay, adjust = adjust, ban = ban, reset = reset }
local methods = {}

-- Returns the op's limits, both in order and by shape.
local function limitsOf(op, settling)
  local limits = {}
  for i = 4, #op do
    local kind = op[i][1]
    methods[kind] = methods[kind] or kinds[kind]()
    local limit = methods[kind].new(op[i], settling)
    if op[1] == 'repay' then
      limit.mark = now + limit.mark
    end
    limits[i - 3], limits[limit.shape] = limit, limit
  end
  return limits
end

-- MGET gives false for a key that is missing, and also for one that is not a string.
local KEYS, stored, written = KEYS, call('MGET', unpack(KEYS)), {}
local fate, shortfalls = readReceipt(stored[2])
local running = fate == 'ran'
local reply, size, k, place, found = { now, fate, '', '', '' }, 3, ARGV[1] + 0, 0, {}

for a = 4, #ARGV do
  local op = cjson.decode(ARGV[a])
  local verb, keys, times = op[1], op[2], running and op[3] or 0
  local settling, writing = verb == 'settle' or verb == 'repay', running and verb ~= 'peek'
  local limits, apply = limitsOf(op, settling or verb == 'adjust'), verbs[verb]
  local wanted = (verb == 'take' or verb == 'ban') and times or 0
  local together = verb == 'take' and times > 1 -- a hot key's requests nearly always all fit
  local width, hasLater = #limits, a < #ARGV
  for _ = 1, keys do
    k = k + 1
    local key = KEYS[k]
    local before = written[key] or stored[k] or ''
    decode(limits, before)
    for i = 1, width do
      local limit = limits[i]
      limit.methods.open(limit, settling)
      if steppedBack then
        limit.methods.stepBack(limit)
      end
    end
    if not (together and take(limits, times)) then
      for _ = 1, times do
        apply(limits, 1)
      end
    end
    local after, ends = encode(limits)
    if after ~= before and writing then
      write(key, after, ends)
      if hasLater then -- a later op may have the key too
        written[key] = after
      end
    end
    reply[size + 1], reply[size + 2] = before, after
    for i = 1, width do
      if limits[i].charged < wanted then
        found[#found + 1] = format(' %d:%d', place + i, wanted - limits[i].charged)
      end
    end
    size, place = size + 2, place + width
  end
end
if running then
  shortfalls = table.concat(found)
  writeReceipt(shortfalls)
end
reply[3] = shortfalls
return reply
