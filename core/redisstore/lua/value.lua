-- A value has one section for each limit that the key has used: "shape till count[ detail];".

local SECTION = '^([^ ]+) (%d+) (%d+)([^;]*);()'

-- Gives each limit its state. Returns the other live sections, untouched, and when the last one ends.
-- Whatever is not a section counts as no usage, so that a foreign value harms no other key.
local function decode(limits, value)
  local others, last, at = '', now, 1
  for i = 1, #limits do
    local limit = limits[i]
    limit.till, limit.count, limit.detail, limit.charged = now, 0, '', 0
  end
  while at <= #value do
    local shape, till, count, detail, after = match(value, SECTION, at)
    if not shape then
      break
    end
    till = tonumber(till)
    if till > now and till < now + 1.5 * MAX_BACKLOG then
      local limit = limits[shape]
      if limit then
        limit.till, limit.count, limit.detail = till, tonumber(count), detail
      else
        others, last = others .. sub(value, at, after - 1), max(last, till)
      end
    end
    at = after
  end
  return others, last
end

-- Adds the limits' sections to the others. Returns the value, and when its last section ends.
local function encode(limits, value, last)
  for i = 1, #limits do
    local limit = limits[i]
    if limit.till > now then
      value = value .. limit.shape .. format(' %d %d', limit.till, limit.count) .. limit.detail .. ';'
      last = limit.till > last and limit.till or last
    end
  end
  return value, last
end

local ttls = {} -- as text: Redis is slow to format a Lua number

local function write(key, value, last)
  if value == '' then
    return redis.call('DEL', key)
  end
  local seconds = ceil((last - now) / 1e6) + 1 -- a TTL may start from just before TIME
  ttls[seconds] = ttls[seconds] or format('%d', seconds)
  redis.call('SETEX', key, ttls[seconds], value)
end
