-- A semaphore's count is the slots held. Its detail has one lease for each limiter that holds some:
-- " holder:till:slots". To settle, limit.mark is how many the caller holds now. Being told the whole
-- number, and not a change, is what mends a lease after a lost reply or an outage.
function kinds.semaphore()
  local function hold(limit, slots)
    limit.count = limit.count - limit.own + slots
    limit.own, limit.detail = slots, limit.others
    if slots > 0 then
      limit.till = max(limit.till, now + limit.lease)
      limit.detail = limit.others .. format(' %s:%d:%d', limit.holder, now + limit.lease, slots)
    elseif limit.count == 0 then
      forget(limit)
    end
  end

  local semaphore = { fits = countFits }

  function semaphore.new(t)
    return {
      methods = semaphore, shape = t[2], shadow = t[3], till = now, count = 0, detail = '', charged = 0,
      amount = 1, room = t[4], mark = t[5], lease = t[6], holder = t[7],
    }
  end

  function semaphore.open(limit)
    local others, own = {}, ''
    limit.count, limit.own = 0, 0
    for lease, holder, till, slots in string.gmatch(limit.detail, '( (%w+):(%d+):(%d+))') do
      slots = tonumber(slots)
      if tonumber(till) > now and slots <= MAX_N then
        limit.count = limit.count + slots
        if holder == limit.holder then
          own, limit.own = lease, slots
        else
          others[#others + 1] = lease
        end
      end
    end
    limit.others = table.concat(others)
    limit.detail = limit.others .. own
  end

  function semaphore.charge(limit, times)
    hold(limit, limit.own + times)
  end

  function semaphore.settle(limit)
    hold(limit, limit.mark)
  end

  function semaphore.stepBack(limit)
    endBy(limit, now + limit.lease, ':')
    semaphore.open(limit)
  end

  return semaphore
end
