-- The files of this directory, joined, are one script. It mirrors package internal/limits.
--
-- Times are microseconds on Redis's clock. Every number is a whole one below 2^53, and so exact.
-- A limit is a table: its terms as op.go sent them, and one key's state in till, count and detail.
-- Its room is the highest count or backlog that admits the request.

local ceil, floor, max, min = math.ceil, math.floor, math.max, math.min
local format, match, sub, tonumber = string.format, string.match, string.sub, tonumber

local EXACT = 2 ^ 53
local MAX_N = 1e12
local MAX_COUNT = 2 ^ 40 - 1
local MAX_BACKLOG = 100 * 365 * 86400 * 1e6

local clock = redis.call('TIME')
local now = clock[1] * 1e6 + clock[2]

-- Whether the clock has been set back by over a second, and has not caught up: see clock.go.
local latestKnown = ARGV[3] + 0
local steppedBack = now < latestKnown - 1e6

local function forget(limit)
  limit.till, limit.count, limit.detail = now, 0, ''
end

-- Makes a limit's till no later than latest, and so each time in its detail, where lead and a colon mark them.
local function endBy(limit, latest, lead)
  limit.till = min(limit.till, latest)
  limit.detail = string.gsub(limit.detail, lead .. '(%d+):', function(till)
    return format('%s%d:', lead, min(tonumber(till), limit.till))
  end)
end

-- A kind is a function that returns its methods, so that a call builds only the kinds it uses:
--   new(terms, settling)   makes a limit, with its state's fields already: a table is slow to grow
--   open(limit, settling)  brings a stored state up to now and, unless settling, to the limit's numbers
--   fits(limit, times)     says whether so many such requests are admitted; for several it may wrongly say no
--   charge(limit, times)   records so many requests
--   settle(limit)          changes an earlier charge by limit.amount
--   repay(limit)           rates only: adds limit.amount, as a change that counts until limit.mark
--   credit(limit)          rates only: adds limit.amount, which is negative, to whatever is used
--   stepBack(limit)        shortens usage that only a clock that was set back can explain
local kinds = {}
