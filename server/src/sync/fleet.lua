-- A replica's heartbeat, which also exchanges the fleet's notices.
--
-- KEYS: the live replicas, and the notices.
-- ARGV: the replica's id; 1 to stay or 0 to leave; the version of the notices that it holds;
--       then pairs of a notice's name and its value, which starts "<set at> <forget at> ".
-- Returns the number of replicas, the version, and every notice if the version is not the caller's.

local SILENT_MICROS, VERSION = 3e6, '#version'

local time = redis.call('TIME')
local now = time[1] * 1e6 + time[2]
if ARGV[2] == '1' then redis.call('ZADD', KEYS[1], now, ARGV[1]) else redis.call('ZREM', KEYS[1], ARGV[1]) end
redis.call('ZREMRANGEBYSCORE', KEYS[1], '-inf', now - SILENT_MICROS)
redis.call('ZREMRANGEBYSCORE', KEYS[1], now + SILENT_MICROS, '+inf')
redis.call('EXPIRE', KEYS[1], 10)

local function times(notice)
  local set_at, forget_at = string.match(notice or '', '^(%d+) (%d+) ')
  return tonumber(set_at) or 0, tonumber(forget_at) or 0
end

for at = 4, #ARGV, 2 do
  if times(ARGV[at + 1]) > times(redis.call('HGET', KEYS[2], ARGV[at])) then
    redis.call('HSET', KEYS[2], ARGV[at], ARGV[at + 1], VERSION, time[1] .. '.' .. time[2])
  end
end

local version, notices = redis.call('HGET', KEYS[2], VERSION) or 'none', {}
if version ~= ARGV[3] then
  local all = redis.call('HGETALL', KEYS[2])
  for at = 1, #all, 2 do
    if all[at] ~= VERSION then
      if select(2, times(all[at + 1])) > now then
        notices[#notices + 1] = { all[at], all[at + 1] }
      else
        redis.call('HDEL', KEYS[2], all[at])
      end
    end
  end
end
return { redis.call('ZCARD', KEYS[1]), version, notices }
