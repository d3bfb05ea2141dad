package redisstore_test

import (
	"context"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/sluice/sluice/core/redisstore"
)

// virtualScript is the store's script on the time of its last two arguments. A TTL would run on the real
// clock, so a hash keeps when each key expires.
var virtualScript = `
local real, micros, seconds = redis, ARGV[#ARGV], ARGV[#ARGV - 1]
local ARGV, at = { unpack(ARGV, 1, #ARGV - 2) }, seconds * 1e6 + micros
local redis = { call = function(command, ...)
  if command == 'TIME' then return { seconds, micros } end
  if command == 'SETEX' then
    local key, ttl, value = ...
    real.call('HSET', 'expiry', key, string.format('%d', at + ttl * 1e6))
    return real.call('SET', key, value)
  end
  local values, ends = real.call(command, ...), real.call('HMGET', 'expiry', ...)
  for i = 1, #values do
    if ends[i] and tonumber(ends[i]) <= at then values[i] = false end
  end
  return values
end }
` + redisstore.Script

var virtualHash = redis.NewScript(virtualScript).Hash()

// aroundScripts is a go-redis hook that wraps each call of a script, or each pipeline of them.
type aroundScripts func(ctx context.Context, cmds []redis.Cmder, send redis.ProcessPipelineHook) error

func isScript(cmd redis.Cmder) bool { return cmd.Name() == "eval" || cmd.Name() == "evalsha" }

func (aroundScripts) DialHook(next redis.DialHook) redis.DialHook { return next }

func (around aroundScripts) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		if !isScript(cmd) {
			return next(ctx, cmd)
		}
		return around(ctx, []redis.Cmder{cmd}, func(ctx context.Context, cmds []redis.Cmder) error {
			cmds[0].SetErr(next(ctx, cmds[0]))
			return cmds[0].Err()
		})
	}
}

func (around aroundScripts) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []redis.Cmder) error {
		if len(cmds) == 0 || !isScript(cmds[0]) {
			return next(ctx, cmds)
		}
		return around(ctx, cmds, next)
	}
}

// A scriptCmd is a call of the script.
type scriptCmd interface {
	Val() any
	SetVal(any)
}

// virtualClock has Redis keep the time of the caller's synctest bubble, plus a skew.
func virtualClock(skew func() time.Duration) aroundScripts {
	return func(ctx context.Context, cmds []redis.Cmder, send redis.ProcessPipelineHook) error {
		now, shifted := time.Now().Add(skew()), make([]redis.Cmder, len(cmds))
		for i, cmd := range cmds {
			script := map[string]string{"eval": virtualScript, "evalsha": virtualHash}[cmd.Name()]
			shifted[i] = redis.NewCmd(ctx, slices.Concat([]any{cmd.Name(), script}, cmd.Args()[2:], []any{now.Unix(), now.Nanosecond() / 1000})...)
		}
		err := send(ctx, shifted)
		for i, cmd := range cmds {
			cmd.(scriptCmd).SetVal(shifted[i].(scriptCmd).Val())
			cmd.SetErr(shifted[i].Err())
		}
		return err
	}
}

// dialVirtual returns a client for use inside a synctest bubble.
func dialVirtual(addr string, hooks ...redis.Hook) *redis.Client {
	client := redis.NewClient(&redis.Options{Addr: addr, ReadTimeout: -2, WriteTimeout: -2, PoolSize: 20})
	for _, hook := range hooks {
		client.AddHook(hook)
	}
	return client
}

// openVirtual empties the server and returns a store on it. Call it inside a synctest bubble.
func openVirtual(t tester, addr string, skew time.Duration) *redisstore.Store {
	client := dialVirtual(addr, virtualClock(func() time.Duration { return skew }))
	t.Cleanup(func() { client.Close() })
	must(t, client.FlushAll(t.Context()).Err())
	store := redisstore.New(client, redisstore.Options{Lease: time.Hour})
	store.SkipCensus()
	t.Cleanup(func() { store.Close() })
	return store
}
