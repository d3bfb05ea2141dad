-- A value has one section for each limit that the key has used: "shape till count[ detail];".

local SECTION = '^([^ ]+) (%d+) (%d+)([^;]*);()'
local farthest = now + 1.5 * MAX_BACKLOG

-- Of the value at hand: the live sections of limits that the op does not name, and when the last ends.
local others, othersEnd

-- Gives each limit its state. Whatever is not a section counts as no usage, so that a foreign value
-- harms no other key.
local function decode(limits, value)
  local at = 1
  others, othersEnd = '', now
  for i = 1, #limits do
    local limit = limits[i]
    limit.till, limit.count, limit.detail, limit.charged = now, 0, '', 0
  end
  while at <= #value do
    local shape, till, count, detail, after = match(value, SECTION, at)
    if not shape then
      break
    end
    till = till + 0 -- half the cost of tonumber
    if till > now and till < farthest then
      local limit = limits[shape]
      if limit then
        limit.till, limit.count, limit.detail = till, count + 0, detail
      else
        others, othersEnd = others .. sub(value, at, after - 1), max(othersEnd, till)
      end
    end
    at = after
  end
end

local function addOther(shape, till, count)
  others, othersEnd = others .. shape .. format(' %d %d;', till, count), max(othersEnd, till)
end

-- Removes the first of the others that starts with the prefix, and returns its till and count.
local function removeOther(prefix)
  local at = string.find(';' .. others, ';' .. prefix, 1, true)
  if at then
    local _, till, count, _, after = match(others, SECTION, at)
    others = sub(others, 1, at - 1) .. sub(others, after)
    return tonumber(till), tonumber(count)
  end
end

-- Returns the value, with the limits' sections after the others, and when its last section ends.
local function encode(limits)
  local value, last = others, othersEnd
  for i = 1, #limits do
    local limit = limits[i]
    local till, count = limit.till, limit.count
    if till > now then
      value = value .. limit.shape .. format(count == 0 and ' %d 0' or ' %d %d', till, count) .. limit.detail .. ';'
      last = till > last and till or last
    end
  end
  return value, last
end

local call, ttls = redis.call, {} -- as text: Redis is slow to format a Lua number

-- An empty value is written too, and soon expires. If the key were deleted while its cluster slot
-- migrates, a later op of the call could not write it again.
local function write(key, value, last)
  local seconds = (last - now) / 1e6
  seconds = seconds - seconds % 1 + 2 -- rounded up, and one more: a TTL may start from just before TIME
  local ttl = ttls[seconds]
  if not ttl then
    ttl = format('%d', seconds)
    ttls[seconds] = ttl
  end
  call('SETEX', key, ttl, value)
end
