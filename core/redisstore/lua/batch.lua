-- Each of ARGV is an op, in JSON: [verb, keys, times, terms of a limit...]. It is done so many times
-- over to each of the next so many of KEYS. The reply is the time and then, for each of KEYS, its
-- value afterwards and how many times each limit was charged.

-- Charges every limit, or none. A shadow that the request does not fit is passed over.
local function take(limits)
  local last = #limits
  for i = 1, last do
    local limit = limits[i]
    if not (limit.shadow or limit.methods.fits(limit)) then
      return
    end
  end
  for i = 1, last do
    local limit = limits[i]
    if not limit.shadow or limit.methods.fits(limit) then
      limit.methods.charge(limit)
      limit.charged = limit.charged + 1
    end
  end
end

local function settle(limits)
  for _, limit in ipairs(limits) do
    if limit.mark >= 0 then
      limit.methods.settle(limit)
    end
  end
end

local function reset(limits)
  for _, limit in ipairs(limits) do
    if not limit.holder then -- held slots stay held
      forget(limit)
      repeat until not removeOther(limit.shape .. '@')
    end
  end
end

local methods = {}

-- Returns the op's limits, both in order and by shape.
local function limitsOf(op, settling)
  local limits = {}
  for i = 4, #op do
    local kind = op[i][1]
    methods[kind] = methods[kind] or kinds[kind]()
    local limit = methods[kind].new(op[i], settling)
    limits[i - 3], limits[limit.shape] = limit, limit
  end
  return limits
end

-- MGET gives false for a key that is missing, and also for one that is not a string.
local KEYS, stored, written = KEYS, redis.call('MGET', unpack(KEYS)), {}
local reply, size, k = { now, '', 0 }, 1, 0

for a = 1, #ARGV do
  local op = cjson.decode(ARGV[a])
  local verb, keys, times = op[1], op[2], op[3]
  local settling = verb == 'settle'
  local limits, apply = limitsOf(op, settling), settling and settle or verb == 'reset' and reset or take
  local width = #limits
  for _ = 1, keys do
    k = k + 1
    local key = KEYS[k]
    local before = written[key] or stored[k] or ''
    decode(limits, before)
    for i = 1, width do
      local limit = limits[i]
      limit.methods.open(limit, settling)
    end
    for _ = 1, times do
      apply(limits)
    end
    local after, ends = encode(limits)
    if after ~= before and verb ~= 'look' then
      write(key, after, ends)
      if ARGV[a + 1] then -- a later op may have the key too
        written[key] = after
      end
    end
    reply[size + 1] = after
    for i = 1, width do
      reply[size + 1 + i] = limits[i].charged
    end
    size = size + 1 + width
  end
end
return reply
