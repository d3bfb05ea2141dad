-- A ban's till is when it is forgotten, its count is its length in milliseconds, and its detail is when it
-- ends: " ends". Requests only look at it. The verb ban starts it, if limit.first is given.
function kinds.ban()
  local function endAt(limit, ends)
    limit.ends, limit.till, limit.detail = ends, ends + limit.remembered, format(' %d', ends)
  end

  local function nothing() end

  local ban = { charge = nothing, settle = nothing }

  function ban.new(t)
    return {
      methods = ban, shape = t[2], shadow = t[3], till = now, count = 0, detail = '', charged = 0,
      mark = -1, ends = 0, remembered = t[4], first = t[5], longest = t[6],
    }
  end

  function ban.open(limit)
    local ends = tonumber(match(limit.detail, '^ (%d+)$') or 0)
    if ends > limit.till or ends + limit.remembered <= now or limit.count > MAX_COUNT then
      limit.ends = 0
      forget(limit)
    else
      endAt(limit, ends)
    end
  end

  function ban.fits(limit)
    return limit.ends <= now
  end

  function ban.start(limit)
    local doubled = now - limit.ends < limit.longest * 1000 and 2 * limit.count or 0
    limit.count = min(max(doubled, limit.first), limit.longest)
    endAt(limit, now + limit.count * 1000)
  end

  function ban.stepBack(limit)
    if limit.ends > now + limit.count * 1000 then
      endAt(limit, now + limit.count * 1000)
    end
  end

  return ban
end
