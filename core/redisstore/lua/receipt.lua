-- A receipt lets a batch be sent again, or asked about, and still run at most once. Each of a process's
-- batches in flight has a key for one, KEYS[2], and a number that is higher than any sent with that key
-- before. ARGV[2] is that number, or its negative to only ask about the batch, or 0 for no receipt.
--
-- The receipt is the number of the last batch, and then that batch's shortfalls or " void".

local RECEIPT_TTL = '900'
local number = ARGV[2] + 0

local function writeReceipt(outcome)
  if number ~= 0 then
    call('SETEX', KEYS[2], RECEIPT_TTL, (number < 0 and sub(ARGV[2], 2) or ARGV[2]) .. outcome)
  end
end

-- Returns the batch's fate, and the shortfalls that it has had already:
--   ran       it is new, and is to be run now
--   replayed  it ran earlier
--   void      it did not run, and now never will, even if it is still on its way
local function readReceipt(receipt)
  if number == 0 then
    return 'ran', ''
  end
  local last, outcome = match(receipt or '', '^(%d+)(.*)$')
  local ahead = math.abs(number) - (last or 0)
  if ahead == 0 and outcome ~= ' void' then
    return 'replayed', outcome
  elseif ahead > 0 and number > 0 then
    return 'ran', ''
  elseif ahead > 0 then
    writeReceipt(' void')
  end
  return 'void', ''
end
