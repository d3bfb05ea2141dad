package redisstore_test

import (
	"context"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/sluice/sluice/core/redisstore"
)

// virtualScript is the store's script on the time of its last two arguments. Its keys do not expire,
// since a TTL would run on the real clock.
var virtualScript = `
local real, micros, seconds = redis, ARGV[#ARGV], ARGV[#ARGV - 1]
local ARGV = { unpack(ARGV, 1, #ARGV - 2) }
local redis = { call = function(command, ...)
  if command == 'TIME' then return { seconds, micros } end
  if command == 'SETEX' then local key, _, value = ... return real.call('SET', key, value) end
  return real.call(command, ...)
end }
` + redisstore.Script

var virtualHash = redis.NewScript(virtualScript).Hash()

// virtualClock is a go-redis hook that has Redis keep the time of the caller's synctest bubble, plus a skew.
type virtualClock struct {
	plainHook
	skew time.Duration
}

func (c virtualClock) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		script, ok := map[string]string{"eval": virtualScript, "evalsha": virtualHash}[cmd.Name()]
		if !ok {
			return next(ctx, cmd)
		}
		now := time.Now().Add(c.skew)
		shifted := redis.NewCmd(ctx, slices.Concat([]any{cmd.Name(), script}, cmd.Args()[2:], []any{now.Unix(), now.Nanosecond() / 1000})...)
		err := next(ctx, shifted)
		cmd.(interface{ SetVal(any) }).SetVal(shifted.Val())
		return err
	}
}

// openVirtual empties the server and returns a store on it. Call it inside a synctest bubble.
func openVirtual(t tester, addr string, skew time.Duration) *redisstore.Store {
	client := redis.NewClient(&redis.Options{Addr: addr, ReadTimeout: -2, WriteTimeout: -2})
	client.AddHook(virtualClock{skew: skew})
	t.Cleanup(func() { client.Close() })
	must(t, client.FlushAll(t.Context()).Err())
	store := redisstore.New(client, redisstore.Options{Lease: time.Hour})
	t.Cleanup(func() { store.Close() })
	return store
}
