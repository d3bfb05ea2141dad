-- Each of ARGV is an op, in JSON. It is done op.times over to each of the next op.keys of KEYS.
-- The reply is the time and then, for each of KEYS, its value afterwards and how many times each
-- limit was charged.

local verbs = {}

-- Charges every limit, or none. A shadow that the request does not fit is passed over.
function verbs.take(limits)
  for i = 1, #limits do
    local limit = limits[i]
    limit.admits = limit.methods.fits(limit)
    if not (limit.admits or limit.shadow) then
      return
    end
  end
  for i = 1, #limits do
    local limit = limits[i]
    if limit.admits then
      limit.methods.charge(limit)
      limit.charged = limit.charged + 1
    end
  end
end

function verbs.settle(limits)
  for _, limit in ipairs(limits) do
    if limit.mark >= 0 then
      limit.methods.settle(limit)
    end
  end
end

function verbs.reset(limits)
  for _, limit in ipairs(limits) do
    if limit.kind ~= 'semaphore' then
      forget(limit)
    end
  end
end

local built = {}

local function prepare(text)
  local op = cjson.decode(text)
  op.byShape = {}
  for _, limit in ipairs(op.limits) do
    built[limit.kind] = built[limit.kind] or kinds[limit.kind]()
    limit.methods, op.byShape[limit.shape] = built[limit.kind], limit
  end
  return op
end

-- MGET gives false for a key that is missing, and also for one that is not a string.
local stored, written = redis.call('MGET', unpack(KEYS)), {}
local reply, size, k = { now }, 1, 0

for a = 1, #ARGV do
  local op = prepare(ARGV[a])
  local limits, verb, adopt, saves = op.limits, verbs[op.verb], op.verb ~= 'settle', op.verb ~= 'look'
  for _ = 1, op.keys do
    k = k + 1
    local key = KEYS[k]
    local before = written[key] or stored[k] or ''
    local others, last = decode(op, before)
    for i = 1, #limits do
      limits[i].charged = 0
      limits[i].methods.open(limits[i], adopt)
    end
    for _ = 1, op.times do
      verb(limits)
    end
    local after, ends = encode(op, others, last)
    if saves and after ~= before then
      write(key, after, ends)
      written[key] = after
    end
    reply[size + 1] = after
    for i = 1, #limits do
      reply[size + 1 + i] = limits[i].charged
    end
    size = size + 1 + #limits
  end
end
return reply
