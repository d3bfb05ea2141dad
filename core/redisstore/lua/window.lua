-- A window's count is the cost within it. To settle, limit.mark is its till just after the charge,
-- which tells the window that was charged from later ones.

local function countFits(limit, times)
  return limit.count + (times - 1) * limit.amount <= limit.room
end

local function uncount(limit, amount)
  limit.count = limit.count - amount
  if limit.count <= 0 then
    forget(limit)
  end
end

-- A fixed window's till is its end.
function kinds.fixed()
  local function windowEnd(limit)
    if not limit.from then
      return now + limit.period
    elseif now < limit.from or now >= limit.secondEdge then -- the caller's clock is far from this one
      return now + limit.period - (now - limit.secondEdge) % limit.period
    end
    return now < limit.firstEdge and limit.firstEdge or limit.secondEdge
  end

  local fixed = { fits = countFits }

  function fixed.new(t)
    return {
      methods = fixed, shape = t[2], shadow = t[3], till = now, count = 0, detail = '', charged = 0,
      room = t[4], mark = t[5], amount = t[6], period = t[7], from = t[8], firstEdge = t[9], secondEdge = t[10],
    }
  end

  function fixed.open(limit)
    limit.count = min(limit.count, MAX_COUNT)
  end

  function fixed.charge(limit, times)
    if limit.count == 0 then
      limit.till = windowEnd(limit)
    end
    limit.count = min(limit.count + times * limit.amount, MAX_COUNT)
  end

  function fixed.settle(limit)
    if limit.amount > 0 then
      fixed.charge(limit, 1)
    elseif limit.till == limit.mark then
      uncount(limit, -limit.amount)
    end
  end

  function fixed.credit(limit)
    uncount(limit, -limit.amount)
  end

  -- The mark is from another clock, so it tells windows apart only roughly.
  function fixed.repay(limit)
    if limit.amount < 0 then
      if limit.till < limit.mark + limit.period / 30 then
        uncount(limit, -limit.amount)
      end
    elseif limit.from then
      if windowEnd(limit) < limit.mark + limit.period / 2 then
        fixed.charge(limit, 1)
      end
    else
      local till = limit.count == 0 and min(limit.mark, now + limit.period) or limit.till
      limit.till, limit.count = till, min(limit.count + limit.amount, MAX_COUNT)
    end
  end

  function fixed.stepBack(limit)
    limit.till = min(limit.till, windowEnd(limit))
  end

  return fixed
end

-- A sliding window's detail is its log, oldest first: " till:cost" for each record. The log stays
-- text, since a request touches only its two ends.
function kinds.sliding()
  local FIRST, LAST = '^ (%d+):(%d+)()', '^(.*) (%d+):(%d+)$'

  local function record(till, cost)
    return cost > 0 and format(' %d:%d', till, min(cost, MAX_COUNT)) or ''
  end

  local sliding = { fits = countFits }

  function sliding.new(t)
    return {
      methods = sliding, shape = t[2], shadow = t[3], till = now, count = 0, detail = '', charged = 0,
      room = t[4], mark = t[5], amount = t[6], period = t[7], interval = t[8], exactBelow = t[9],
    }
  end

  function sliding.open(limit)
    limit.count = min(limit.count, MAX_COUNT)
    while true do
      local till, cost, after = match(limit.detail, FIRST)
      if not till then
        return forget(limit)
      elseif tonumber(till) > now then
        return
      end
      limit.detail = sub(limit.detail, after)
      uncount(limit, tonumber(cost))
    end
  end

  function sliding.charge(limit, times)
    local till, cost = max(limit.till, now + limit.period), min(times * limit.amount, MAX_COUNT - limit.count)
    local interval = limit.count < limit.exactBelow and 1 or limit.interval
    local older, _, lastCost
    if limit.till >= till - till % interval then
      older, _, lastCost = match(limit.detail, LAST)
    end
    limit.detail = (older or limit.detail) .. record(till, tonumber(lastCost or 0) + cost)
    limit.till, limit.count = till, limit.count + cost
  end

  local RECORD = '() (%d+):(%d+)()'

  -- Takes up to the amount out of the first record that ends from one time to before another, and
  -- returns how much that was.
  local function refund(limit, amount, earliest, tooLate)
    for from, till, cost, after in string.gmatch(limit.detail, RECORD) do
      till, cost = tonumber(till), tonumber(cost)
      if till >= tooLate then
        break
      elseif till >= earliest then
        amount = min(amount, cost)
        limit.detail = sub(limit.detail, 1, from - 1) .. record(till, cost - amount) .. sub(limit.detail, after)
        local _, lastTill = match(limit.detail, LAST)
        limit.till = min(limit.till, tonumber(lastTill or now))
        uncount(limit, amount)
        return amount
      end
    end
    return 0
  end

  -- The record that the charge went into may since have grown later.
  function sliding.settle(limit)
    if limit.amount > 0 then
      sliding.charge(limit, 1)
    elseif limit.mark > now then
      refund(limit, -limit.amount, limit.mark, limit.mark + limit.interval)
    end
  end

  -- The newest records go first, as they would count longest.
  function sliding.credit(limit)
    local left = -limit.amount
    repeat
      local refunded = refund(limit, left, limit.till, EXACT)
      left = left - refunded
    until left == 0 or refunded == 0
  end

  -- Puts a cost in its place in the log, or into a record that ends just after it.
  local function insert(limit, ends, amount)
    local at, rest = #limit.detail + 1, #limit.detail + 1
    limit.count = limit.count + amount
    for from, till, cost, after in string.gmatch(limit.detail, RECORD) do
      till = tonumber(till)
      if till >= ends then
        at, rest = from, from
        if till < ends + limit.interval then
          ends, amount, rest = till, amount + cost, after
        end
        break
      end
    end
    limit.detail = sub(limit.detail, 1, at - 1) .. record(ends, amount) .. sub(limit.detail, rest)
    limit.till = max(limit.till, ends)
  end

  -- The mark is from another clock, and a refund may be that of several charges.
  function sliding.repay(limit)
    if limit.amount > 0 then
      return insert(limit, min(limit.mark, now + limit.period), min(limit.amount, MAX_COUNT - limit.count))
    end
    local left = -limit.amount
    repeat
      local refunded = refund(limit, left, limit.mark - limit.interval, limit.mark + limit.interval)
      left = left - refunded
    until left == 0 or refunded == 0
  end

  function sliding.stepBack(limit)
    endBy(limit, now + limit.period, ' ')
  end

  return sliding
end
