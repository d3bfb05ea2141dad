-- A bucket's till is when it is full again, rounded up. Its count is by how much that was rounded up, in
-- 1/(1000 n) of a microsecond, and other times come with such a roundedUp too. Its detail is the numbers
-- that it was last used with, " n:capacity". limit.empty is the backlog of an empty bucket. When smaller
-- numbers cap a state, the uncapped one is kept under the shape "shape@n:capacity".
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
  local function rescale(limit, time, roundedUp, from, to)
    local q, r = muldiv(from, time, to)
    local rest = r * 1000 - roundedUp
    local carry = ceil(rest / (to * 1000))
    roundedUp = carry * to * 1000 - rest
    if limit.leaky then
      roundedUp = roundedUp - roundedUp % to -- its slots fall on whole nanoseconds
    end
    return q + carry, roundedUp
  end

  local function storedN(limit)
    return tonumber(match(limit.detail, '^ (%d+):%d+$') or 0)
  end

  -- Adds a time, which may be negative, to the backlog.
  local function add(limit, time, roundedUp, n)
    local backlog, microsecond = limit.till - now + time, n * 1000
    roundedUp = limit.count + roundedUp
    if roundedUp >= microsecond then
      backlog, roundedUp = backlog - 1, roundedUp - microsecond
    elseif roundedUp < 0 then
      backlog, roundedUp = backlog + 1, roundedUp + microsecond
    end
    if backlog <= 0 or backlog > MAX_BACKLOG then
      backlog, roundedUp = backlog > 0 and MAX_BACKLOG or 0, 0
    end
    limit.till, limit.count = now + backlog, roundedUp
  end

  local function uncappedShape(limit)
    return limit.shape .. '@' .. sub(limit.detail, 2)
  end

  local function carryOver(limit, from)
    local backlog, roundedUp = rescale(limit, limit.till - now, limit.count, from, limit.n)
    if backlog > limit.empty or backlog == limit.empty and roundedUp < limit.emptyRoundedUp then
      addOther(uncappedShape(limit), limit.till, limit.count)
      backlog, roundedUp = limit.empty, limit.emptyRoundedUp
    end
    limit.till, limit.count = now + backlog, roundedUp
  end

  local function restoreUncapped(limit)
    local till, roundedUp = removeOther(uncappedShape(limit) .. ' ')
    if till and roundedUp < limit.n * 1000 and (till > limit.till or till == limit.till and roundedUp < limit.count) then
      limit.till, limit.count = till, roundedUp
    end
  end

  local bucket = {}

  function bucket.new(t, settling)
    local limit = {
      methods = bucket, shape = t[2], shadow = t[3], till = now, count = 0, detail = '', charged = 0,
      leaky = t[4], n = t[5], numbers = t[6], empty = t[7], emptyRoundedUp = t[8],
    }
    if settling then
      limit.mark, limit.amount, limit.period, limit.periodRoundedUp = unpack(t, 9)
    else
      limit.room, limit.roomRoundedUp, limit.step, limit.stepRoundedUp = unpack(t, 9)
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
      restoreUncapped(limit)
    end
  end

  function bucket.fits(limit, times)
    local over = limit.till - now + (times - 1) * limit.step - limit.room
    return over < 0 or over == 0 and limit.count >= limit.roomRoundedUp
  end

  function bucket.charge(limit, times)
    local excess, roundedUp = 0, limit.stepRoundedUp
    if times > 1 then
      excess, roundedUp = muldiv(times, roundedUp, limit.n * 1000)
    end
    add(limit, times * limit.step - excess, roundedUp, limit.n)
  end

  -- It goes by the stored numbers, so that an old permit does not bring a replaced limit back. The mark
  -- is the till just after the charge: from then on the bucket had the tokens back anyway.
  function bucket.settle(limit)
    local n, sign = storedN(limit), limit.amount < 0 and -1 or 1
    if sign < 0 and (limit.leaky or limit.mark <= now) then
      return
    end
    local tokens = min(sign * limit.amount, EXACT)
    local unit, unitRoundedUp = rescale(limit, limit.period, limit.periodRoundedUp, 1, n)
    local excess, roundedUp = muldiv(tokens, unitRoundedUp, n * 1000)
    add(limit, sign * (unit * tokens - excess), sign * roundedUp, n)
  end

  bucket.repay = bucket.settle

  function bucket.credit(limit)
    limit.mark = limit.till
    bucket.settle(limit)
  end

  -- A backlog that reaches further than any from before the step is a debt, and stays.
  function bucket.stepBack(limit)
    local tooLong = limit.till - now > limit.empty and limit.till <= latestKnown + limit.empty
    if tooLong and limit.detail == limit.numbers then
      limit.till, limit.count = now + limit.empty, limit.emptyRoundedUp
    end
  end

  return bucket
end
