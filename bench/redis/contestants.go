package redis

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/go-redis/redis_rate/v10"
	goredis "github.com/redis/go-redis/v9"
	ulule "github.com/ulule/limiter/v3"
	ululeredis "github.com/ulule/limiter/v3/drivers/store/redis"
	zerolimit "github.com/zeromicro/go-zero/core/limit"
	zeroredis "github.com/zeromicro/go-zero/core/stores/redis"

	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/core/redisstore"
	"github.com/sluice/sluice/internal/testkit/redistest"
)

// plenty is a limit that no work uses up.
const plenty = 50_000_000

// A bucket refills slowly, so that its state is still there at a key's next request, as a window's is.
const refillsPerHour = 100

// A field is the servers that contestants meet on.
type field struct {
	servers []*redistest.Server
	client  goredis.UniversalClient
	store   *redisstore.Store
}

func newField(servers ...*redistest.Server) field {
	f := field{servers: servers}
	// Without a connection for each caller, the peers would queue for the pool.
	f.client = goredis.NewUniversalClient(&goredis.UniversalOptions{Addrs: f.addrs(), PoolSize: manyCallers})
	f.store = redisstore.New(f.client, redisstore.Options{})
	return f
}

func (f field) addrs() (addrs []string) {
	for _, s := range f.servers {
		addrs = append(addrs, s.Addr)
	}
	return addrs
}

func (f field) close() {
	f.store.Close()
	f.client.Close()
}

func (f field) empty() error {
	for _, s := range f.servers {
		if err := s.Admin.FlushAll(context.Background()).Err(); err != nil {
			return err
		}
	}
	return nil
}

// quota returns what each key may take at once, and how many a bucket gets back in an hour.
func (w work) quota() (burst, perHour int) {
	if w.overLimit {
		return 1, 1
	}
	return plenty, refillsPerHour
}

func (f field) limiter(name string, policy ...core.Limit) *core.Limiter {
	return core.MustNew(core.Config{Name: name, Policy: policy, Store: f.store})
}

func (f field) sluice(name string, policy ...core.Limit) contestant {
	limiter := f.limiter(name, policy...)
	return contestant{name, limiter, func(ctx context.Context, key string) (bool, error) {
		permit, err := limiter.Acquire(ctx, core.Request{Key: key})
		if errors.Is(err, core.ErrLimited) {
			return false, nil
		}
		permit.Release()
		return err == nil, err
	}}
}

func (f field) settling(name string, policy ...core.Limit) contestant {
	limiter := f.limiter(name, policy...)
	return contestant{name, limiter, func(ctx context.Context, key string) (bool, error) {
		permit, err := limiter.Acquire(ctx, core.Request{Key: key, Provisional: true})
		permit.SetCost(0)
		permit.Release()
		return err == nil, err
	}}
}

func (f field) adjusting(name string, policy ...core.Limit) contestant {
	limiter := f.limiter(name, policy...)
	return contestant{name, limiter, func(ctx context.Context, key string) (bool, error) {
		_, err := limiter.Adjust(ctx, core.Request{Key: key}, 1)
		return err == nil, err
	}}
}

// peers returns the other libraries, each on the client that its documentation shows.
func (f field) peers(w work) ([]contestant, error) {
	peers, err := onGoRedis("", f.client, w)
	if err != nil {
		return nil, err
	}
	conf := zeroredis.RedisConf{
		Host: strings.Join(f.addrs(), ","), Type: zeroredis.NodeType, NonBlock: true,
		DisableIdentity: true, // Redis 7.0 lacks CLIENT SETINFO, whose errors would trip go-zero's breaker
	}
	if len(f.servers) > 1 {
		conf.Type = zeroredis.ClusterType
	}
	client, err := zeroredis.NewRedis(conf)
	if err != nil {
		return nil, err
	}
	quota, _ := w.quota()
	period := zerolimit.NewPeriodLimit(int(time.Hour.Seconds()), quota, client, "zero:")
	return append(peers, contestant{"go-zero PeriodLimit", nil, func(ctx context.Context, key string) (bool, error) {
		state, err := period.TakeCtx(ctx, key)
		return state != zerolimit.OverQuota, err
	}}), nil
}

// pipelinedPeers returns the libraries that accept go-redis's experimental AutoPipeliner, on that.
func (f field) pipelinedPeers(w work) ([]contestant, error) {
	pipeliner, err := f.client.AutoPipeline()
	if err != nil {
		return nil, err
	}
	return onGoRedis(", auto-pipelined", pipeliner, w)
}

type peerClient interface {
	goredis.Cmdable
	ululeredis.Client
}

func onGoRedis(variant string, client peerClient, w work) ([]contestant, error) {
	burst, perHour := w.quota()
	gcra, limit := redis_rate.NewLimiter(client), redis_rate.Limit{Rate: perHour, Burst: burst, Period: time.Hour}
	store, err := ululeredis.NewStoreWithOptions(client, ulule.StoreOptions{Prefix: "ulule" + variant})
	if err != nil {
		return nil, err
	}
	window := ulule.New(store, ulule.Rate{Limit: int64(burst), Period: time.Hour})
	return []contestant{
		{"redis_rate" + variant, nil, func(ctx context.Context, key string) (bool, error) {
			result, err := gcra.Allow(ctx, key+variant, limit)
			return err == nil && result.Allowed > 0, err
		}},
		{"ulule/limiter" + variant, nil, func(ctx context.Context, key string) (bool, error) {
			state, err := window.Get(ctx, key)
			return !state.Reached, err
		}},
	}, nil
}
