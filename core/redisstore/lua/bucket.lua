-- A bucket's till is when it is full again, rounded up. Its count is the spare: by how much, in
-- 1/(1000 n) of a microsecond. Its detail is the numbers that it was last used with, " n:capacity".
-- A state that smaller numbers have capped is set aside, under the shape "shape@n:capacity".
function kinds.bucket()
  -- Returns q and r such that a * b = q * d + r, for a product that a double cannot hold.
  local function muldiv(a, b, d)
    local q, r = 0, 0
    local bq, br = floor(b / d), b % d
    while a > 0 do
      if a % 2 == 1 then
        q, r = q + bq + floor((r + br) / d), (r + br) % d
      end
      a, bq, br = floor(a / 2), 2 * bq + floor(2 * br / d), 2 * br % d
    end
    return q, r
  end

  -- Returns what a time at the rate `from` comes to at the rate `to`.
  local function rescale(limit, time, spare, from, to)
    local q, r = muldiv(from, time, to)
    local rest = r * 1000 - spare
    local carry = ceil(rest / (to * 1000))
    spare = carry * to * 1000 - rest
    if limit.leaky then
      spare = spare - spare % to -- its slots fall on whole nanoseconds
    end
    return q + carry, spare
  end

  local function storedN(limit)
    return tonumber(match(limit.detail, '^ (%d+):%d+$') or 0)
  end

  -- Adds a time, which may be negative, to the backlog.
  local function add(limit, time, spare, n)
    local backlog, microsecond = limit.till - now + time, n * 1000
    spare = limit.count + spare
    if spare >= microsecond then
      backlog, spare = backlog - 1, spare - microsecond
    elseif spare < 0 then
      backlog, spare = backlog + 1, spare + microsecond
    end
    if backlog <= 0 or backlog > MAX_BACKLOG then
      backlog, spare = backlog > 0 and MAX_BACKLOG or 0, 0
    end
    limit.till, limit.count = now + backlog, spare
  end

  local function asideShape(limit)
    return limit.shape .. '@' .. sub(limit.detail, 2)
  end

  local function carryOver(limit, from)
    local backlog, spare = rescale(limit, limit.till - now, limit.count, from, limit.n)
    if backlog > limit.full or backlog == limit.full and spare < limit.fullSpare then
      addOther(asideShape(limit), limit.till, limit.count)
      backlog, spare = limit.full, limit.fullSpare
    end
    limit.till, limit.count = now + backlog, spare
  end

  local function takeBack(limit)
    local till, spare = removeOther(asideShape(limit) .. ' ')
    if till and spare < limit.n * 1000 and (till > limit.till or till == limit.till and spare < limit.count) then
      limit.till, limit.count = till, spare
    end
  end

  local bucket = {}

  function bucket.new(t, settling)
    local limit = {
      methods = bucket, shape = t[2], shadow = t[3], till = now, count = 0, detail = '', charged = 0,
      leaky = t[4], n = t[5], numbers = t[6], full = t[7], fullSpare = t[8],
    }
    if settling then
      limit.mark, limit.amount, limit.period, limit.periodSpare = unpack(t, 9)
    else
      limit.room, limit.roomSpare, limit.step, limit.stepSpare = unpack(t, 9)
    end
    return limit
  end

  function bucket.open(limit, settling)
    if limit.detail == limit.numbers and limit.count < limit.n * 1000 then
      return
    end
    local n = limit.till > now and storedN(limit) or 0
    if n < 1 or n > MAX_N or limit.count >= n * 1000 then
      forget(limit)
    elseif settling then
      return
    else
      carryOver(limit, n)
    end
    limit.detail = limit.numbers
    if others ~= '' and not (settling and limit.mark < 0) then
      takeBack(limit)
    end
  end

  function bucket.fits(limit)
    local over = limit.till - now - limit.room
    return over < 0 or over == 0 and limit.count >= limit.roomSpare
  end

  function bucket.charge(limit)
    add(limit, limit.step, limit.stepSpare, limit.n)
  end

  -- It goes by the stored numbers, so that an old permit does not bring a replaced limit back. The mark
  -- is the till just after the charge: from then on the bucket had the tokens back anyway.
  function bucket.settle(limit)
    local n, sign = storedN(limit), limit.amount < 0 and -1 or 1
    if sign < 0 and (limit.leaky or limit.mark <= now) then
      return
    end
    local tokens = min(sign * limit.amount, EXACT)
    local unit, unitSpare = rescale(limit, limit.period, limit.periodSpare, 1, n)
    local excess, spare = muldiv(tokens, unitSpare, n * 1000)
    add(limit, sign * (unit * tokens - excess), sign * spare, n)
  end

  return bucket
end
