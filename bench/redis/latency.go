package redis

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"github.com/sluice/sluice/bench/internal/measure"
	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/core/redisstore"
	"github.com/sluice/sluice/internal/testkit/redistest"
)

const (
	latencyRounds = 3
	// A round lasts for enough requests to have a 99th percentile, and no less than the shortest.
	shortestRound  = 400 * time.Millisecond
	fewestRequests = 100
	// mostInFlight is how many calls the peers have under way at the highest rate and the longest delay.
	mostInFlight = 512
)

// Latency prints how long a decision takes when requests come at their own pace, and Redis is some way
// off. It needs redis-server.
func Latency(out io.Writer) error {
	server, err := redistest.Start()
	if err != nil {
		return err
	}
	defer server.Close()
	table := measure.NewTable(out, server.Version()+": latency with random arrivals over 10,000 keys",
		"Added round trip", "Requests/s", "Sluice p50", "Best peer's p50", "Ratio", "Sluice p99", "Best peer's p99", "Ratio", "Decided locally")
	for _, delay := range []time.Duration{time.Millisecond, 3 * time.Millisecond, 20 * time.Millisecond} {
		if err := latencyAt(table, server, delay); err != nil {
			return err
		}
	}
	return nil
}

func latencyAt(table measure.Table, server *redistest.Server, delay time.Duration) error {
	relay, err := redistest.StartProxy(server.Addr)
	if err != nil {
		return err
	}
	defer relay.Close()
	relay.Delay(delay)

	// Sluice has default options throughout. The peers get a connection for every call under way.
	own := goredis.NewClient(&goredis.Options{Addr: relay.Addr})
	defer own.Close()
	store := redisstore.New(own, redisstore.Options{})
	defer store.Close()
	limiter := core.MustNew(core.Config{Name: "api", Policy: core.Policy{core.PerHour(refillsPerHour).Burst(plenty)}, Store: store})
	wide := goredis.NewClient(&goredis.Options{Addr: relay.Addr, PoolSize: mostInFlight})
	defer wide.Close()
	peers, err := onGoRedis("", wide, spread)
	if err != nil {
		return err
	}
	pipelined, err := field{client: wide}.pipelinedPeers(spread)
	if err != nil {
		return err
	}
	ours := contestant{"Sluice", limiter, func(ctx context.Context, key string) (bool, error) { return limiter.Allow(ctx, key), nil }}
	contestants := slices.Concat([]contestant{ours}, peers, pipelined[1:]) // of the two, ulule's is the faster

	for _, rate := range []int{100, 1000, 4000, 20_000} {
		local := limiter.Stats().LocalDecisions
		results, err := compareLatency(contestants, rate)
		if err != nil {
			return err
		}
		row := []any{delay, rate}
		for _, of := range []func(result) time.Duration{
			func(r result) time.Duration { return r.p50 }, func(r result) time.Duration { return r.p99 },
		} {
			best := slices.MinFunc(results[1:], func(a, b result) int { return cmp.Compare(of(a), of(b)) })
			row = append(row, millis(of(results[0])), millis(of(best))+", "+best.name, measure.Ratio(float64(of(results[0]))/float64(of(best))))
		}
		table.Row(append(row, limiter.Stats().LocalDecisions-local)...)
	}
	return nil
}

func millis(d time.Duration) string { return fmt.Sprintf("%.2f ms", d.Seconds()*1e3) }

// compareLatency has the contestants take turns at the same arrivals, and returns the median over the
// rounds of each one's percentiles. A first, short round opens connections and is not counted.
func compareLatency(contestants []contestant, rate int) ([]result, error) {
	length := max(shortestRound, fewestRequests*time.Second/time.Duration(rate))
	p50s, p99s := make([][]time.Duration, len(contestants)), make([][]time.Duration, len(contestants))
	for round := range latencyRounds + 1 {
		for i, c := range contestants {
			times, err := c.openLoop(rate, cmp.Or(time.Duration(min(round, 1))*length, shortestRound), uint64(round))
			if err != nil {
				return nil, fmt.Errorf("%s: %w", c.name, err)
			}
			if round > 0 {
				p50s[i], p99s[i] = append(p50s[i], percentile(times, 50)), append(p99s[i], percentile(times, 99))
			}
		}
	}
	results := make([]result, len(contestants))
	for i, c := range contestants {
		results[i] = result{name: c.name, p50: percentile(p50s[i], 50), p99: percentile(p99s[i], 50)}
	}
	return results, nil
}

func percentile(times []time.Duration, p int) time.Duration {
	slices.Sort(times)
	return times[(len(times)-1)*p/100]
}

// openLoop starts requests at random times, whether or not earlier ones have ended, and returns how long
// each took.
func (c contestant) openLoop(rate int, length time.Duration, seed uint64) ([]time.Duration, error) {
	random := rand.New(rand.NewPCG(seed, 0))
	times := make([]time.Duration, rate*int(length.Milliseconds())/1000)
	errs := make([]error, len(times))
	var wg sync.WaitGroup
	runtime.GC()
	due := time.Now()
	for i := range times {
		due = due.Add(time.Duration(random.ExpFloat64() * float64(time.Second) / float64(rate)))
		key := "user-" + strconv.Itoa(random.IntN(manyKeys))
		time.Sleep(time.Until(due))
		began := time.Now()
		wg.Go(func() {
			errs[i] = c.expect(true, key)
			times[i] = time.Since(began)
		})
	}
	wg.Wait()
	return times, cmp.Or(errs...)
}
