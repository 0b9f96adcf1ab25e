-- The store's atomic step: age each count, apply what the replica reports, then grant what fits.
--
-- KEYS: the replica's record of its last batch, then the batch's counters.
-- ARGV: the batch's number; the last number that this Redis should have seen, or 0; the packed batch;
--       how many seconds this node's clock is ahead of the one that the fleet counts windows by.
-- Returns the time and the packed reply, or only the time if the batch was not applied.
--
-- A count is little-endian doubles: generation, at, total, and then a tail, which is a bucket's
-- progress towards its next refill or a sliding window's earlier slots, latest first.

local MAX_COUNT, SLOTS, CLOCK_STEP, RECORD_SECONDS = 2 ^ 52, 17, 1e6, '600'
local SLIDING, BUCKET = 1, 2
local CHARGE, REFUND, RETURN = 0, 1, 2
local PROBE, ALWAYS = 0, 2
local call, pack, read = redis.call, struct.pack, struct.unpack
local floor, ceil, min, max = math.floor, math.ceil, math.min, math.max

local time = call('TIME')
local now = time[1] * 1e6 + time[2]
local number, ops, lead = tonumber(ARGV[1]), ARGV[3], tonumber(ARGV[4]) or 0
local values = call('MGET', unpack(KEYS))

local record = values[1]
local last = record and #record >= 8 and read('<d', record) or 0
if last == number then return { now, record:sub(9) } end
if last > number or last < tonumber(ARGV[2]) then return { now } end

local texts = {}
local function text(whole)
  local made = string.format('%.17g', whole)
  texts[whole] = made
  return made
end

-- Every slot's count, newest first. The newest is not stored: it is the rest of the total.
local function open_slots(total, tail)
  local slots = { total }
  for at = 1, #tail - 7, 8 do
    local count = read('<d', tail, at)
    slots[#slots + 1] = count
    slots[1] = slots[1] - count
  end
  return slots
end

-- The total and the tail, once the slots have moved `shift` places into the past.
local function close_slots(slots, shift)
  local total, earlier, length = 0, {}, 0
  for back = 1, SLOTS do
    local count = slots[back - shift] or 0
    total = total + count
    if back > 1 then
      earlier[back - 1] = count
      if count > 0 then length = back - 1 end
    end
  end
  return total, pack('<' .. string.rep('d', length), unpack(earlier, 1, length))
end

-- Applies one change to the slot `back` places from the newest. Returns the total and the generation.
local function change(key, slots, back, total, generation, cap, kind, slot, count, seen_in)
  if kind == REFUND or (kind == RETURN and seen_in == generation) then
    for earlier = back, SLOTS do
      local taken = min(count, slots[earlier] or 0)
      if taken > 0 then slots[earlier], count, total = slots[earlier] - taken, count - taken, total - taken end
    end
    return total, total == 0 and 0 or generation
  elseif kind == RETURN then
    return total, generation
  elseif kind ~= CHARGE and seen_in == generation then
    count = count - (slots[back] or 0)
  elseif kind ~= CHARGE then
    -- The count began again after the loss. Add the most that any replica restores, just once.
    local memo = key .. ':#restored:' .. text(slot)
    local raise = count - (tonumber(call('GET', memo)) or 0)
    if raise > 0 then call('SET', memo, text(count), 'EX', RECORD_SECONDS) end
    count = raise
  end
  count = max(0, min(count, cap - total))
  slots[back] = (slots[back] or 0) + count
  return total + count, generation
end

local generations, ats, totals, tails, expiries, buckets = { 0 }, { 0 }, { 0 }, { '' }, { 0 }, {}
local position, counters = 1, #KEYS
for index = 2, counters do
  local kind, to, expiry, changes, length, bucket
  kind, to, expiry, changes, position = read('<BddH', ops, position)
  if kind == SLIDING then
    length, position = read('<d', ops, position)
  elseif kind == BUCKET then
    local period, steps, size, cap
    period, steps, size, cap, position = read('<dddd', ops, position)
    bucket, to = { period, steps, size, cap }, now
    buckets[index] = bucket
  end
  local ahead = bucket and 0 or lead
  expiry = expiry + ahead

  local generation, at, total, tail, value = 0, to, 0, '', values[index]
  if value and #value >= 24 and #value % 8 == 0 and #value <= 16 + 8 * SLOTS then
    generation, at, total = read('<ddd', value)
    if #value > 24 then tail = value:sub(25) end
    if to > at then
      if bucket then
        local progress = (tail == '' and 0 or read('<d', tail)) + (to - at) * bucket[2]
        local steps = floor(progress / bucket[1])
        total = max(0, total - steps * bucket[3])
        progress = floor(max(0, progress - steps * bucket[1]))
        tail = (total == 0 or progress == 0) and '' or pack('<d', progress)
      elseif length then
        total, tail = close_slots(open_slots(total, tail), floor((to - at) / length))
      else
        total = 0
      end
      at = to
    elseif at > now - ahead * 1e6 + CLOCK_STEP and at ~= to then
      at = to
    elseif not bucket then
      -- The slot is the same, or newer than this replica's, so the key's expiry is right as it is.
      expiry = false
    end
  end

  if changes > 0 then
    local slots = open_slots(total, length and tail or '')
    for _ = 1, changes do
      local change_kind, slot, count, seen_in
      change_kind, slot, count, seen_in, position = read('<Bddd', ops, position)
      local gap = bucket and 0 or max(0, at - slot)
      local back = gap == 0 and 1 or (length and floor(gap / length) + 1)
      if back and back <= SLOTS then
        local cap = bucket and bucket[4] or MAX_COUNT
        total, generation = change(KEYS[index], slots, back, total, generation, cap, change_kind, slot, count, seen_in)
        if total == 0 then tail = '' end
      end
    end
    if length then total, tail = close_slots(slots, 0) end
  end
  generations[index], ats[index], totals[index], tails[index], expiries[index] = generation, at, total, tail, expiry
end

local reply, parts, size = {}, 0, #ops
local group, members, sunk = {}, 0, false
while position <= size do
  local index, amount, ceiling, mode, required, ends_group
  index, amount, ceiling, mode, required, ends_group, position = read('<HddBBB', ops, position)
  local total = totals[index]
  local fits = total + amount <= ceiling
  if mode == ALWAYS then
    amount = max(0, min(amount, (buckets[index] and buckets[index][4] or MAX_COUNT) - total))
  elseif mode == PROBE or not fits then
    amount = 0
  end
  totals[index], parts = total + amount, parts + 1
  reply[parts] = pack('<Bdd', fits and 1 or 0, amount, total + amount)

  if ends_group == 0 or members > 0 then
    members, sunk = members + 1, sunk or (required == 1 and not fits)
    group[members] = mode ~= ALWAYS and index
  end
  if ends_group == 1 and members > 0 then
    for member = 1, sunk and members or 0 do
      local undone, part = group[member], parts - members + member
      if undone then
        local fitted, granted = read('<Bd', reply[part])
        totals[undone] = totals[undone] - granted
        reply[part] = pack('<Bdd', fitted, 0, totals[undone])
      end
    end
    members, sunk = 0, false
  end
end

local fresh_generation = now % 4294967295 + 1
for index = 2, counters do
  local total, tail, generation = totals[index], tails[index], generations[index]
  if total == 0 then generation = 0 elseif generation == 0 then generation = fresh_generation end
  local value = pack('<ddd', generation, ats[index], total)
  if tail ~= '' then value = value .. tail end
  reply[parts + 1], reply[parts + 2], parts = tail == '' and '\0' or string.char(#tail / 8), value, parts + 2

  if total == 0 then
    if values[index] then call('DEL', KEYS[index]) end
  elseif value ~= values[index] then
    local expiry, bucket = expiries[index], buckets[index]
    if bucket then expiry = expiry + min(1e11, ceil((now + ceil(total / bucket[3]) * bucket[1] / bucket[2]) / 1e6)) end
    if expiry then
      call('SET', KEYS[index], value, 'EXAT', texts[expiry] or text(expiry))
    else
      call('SET', KEYS[index], value, 'KEEPTTL')
    end
  end
end

reply = table.concat(reply)
call('SET', KEYS[1], pack('<d', number) .. reply, 'EX', RECORD_SECONDS)
return { now, reply }
