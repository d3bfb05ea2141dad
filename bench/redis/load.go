package redis

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/internal/testkit/redistest"
)

const (
	rounds      = 5
	roundTime   = 600 * time.Millisecond
	sampleEvery = 8 // timing every call would show in the fastest
)

// A work is a pattern of calls.
type work struct {
	name          string
	callers, keys int
	overLimit     bool // every key has used its one request an hour; otherwise none runs out
}

// A contestant decides one request, and reports whether it is admitted.
type contestant struct {
	name    string
	limiter *core.Limiter // nil for a peer
	decide  func(ctx context.Context, key string) (bool, error)
}

// A result is one round of a contestant.
type result struct {
	name      string
	perSecond float64
	p50, p99  time.Duration
	redisCPU  time.Duration // for each decision, on all servers
}

// compare has the contestants take turns at the work, and returns the median round of each. It fails if
// Sluice made a decision without Redis, which would be quicker and less exact than a peer's.
func compare(w work, servers []*redistest.Server, contestants []contestant) ([]result, error) {
	keys := make([]string, w.keys)
	for i := range keys {
		keys[i] = "user-" + strconv.Itoa(i)
	}
	for _, c := range contestants {
		if err := c.warmUp(keys); err != nil {
			return nil, fmt.Errorf("%s: %w", c.name, err)
		}
	}
	all := make([][]result, len(contestants))
	for range rounds {
		for i, c := range contestants {
			r, err := c.round(w, keys, servers)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", c.name, err)
			}
			all[i] = append(all[i], r)
		}
	}
	medians := make([]result, len(all))
	for i, results := range all {
		if l := contestants[i].limiter; l != nil && l.Stats().LocalDecisions > 0 {
			return nil, fmt.Errorf("%s made %d decisions without Redis; is the machine busy?", l.Name(), l.Stats().LocalDecisions)
		}
		slices.SortFunc(results, byThroughput)
		medians[i] = results[rounds/2]
	}
	return medians, nil
}

func byThroughput(a, b result) int { return cmp.Compare(a.perSecond, b.perSecond) }

// warmUp uses every key once, which also opens connections and loads scripts.
func (c contestant) warmUp(keys []string) error {
	const callers = 64
	// The first keys go one by one, enough to reach every node. A burst of NOSCRIPT replies would trip go-zero's breaker.
	first := min(callers, len(keys))
	for _, key := range keys[:first] {
		if err := c.expect(true, key); err != nil {
			return err
		}
	}
	return together(callers, func(caller int) error {
		for i := first + caller; i < len(keys); i += callers {
			if err := c.expect(true, keys[i]); err != nil {
				return err
			}
		}
		return nil
	})
}

func (c contestant) expect(want bool, key string) error {
	admitted, err := c.decide(context.Background(), key)
	if err == nil && admitted != want {
		return fmt.Errorf("%s: admitted is %v", key, admitted)
	}
	return err
}

func (c contestant) round(w work, keys []string, servers []*redistest.Server) (result, error) {
	var stop atomic.Bool
	var decisions atomic.Int64
	samples := make([][]time.Duration, w.callers)
	runtime.GC()
	cpuBefore, start := cpuTime(servers), time.Now()
	time.AfterFunc(roundTime, func() { stop.Store(true) })
	err := together(w.callers, func(caller int) (err error) {
		n := 0
		for ; err == nil && !stop.Load(); n++ {
			key := keys[rand.N(len(keys))]
			if (n+caller)%sampleEvery != 0 {
				err = c.expect(!w.overLimit, key)
				continue
			}
			began := time.Since(start)
			err = c.expect(!w.overLimit, key)
			samples[caller] = append(samples[caller], time.Since(start)-began)
		}
		decisions.Add(int64(n))
		return err
	})
	elapsed, cpu := time.Since(start), cpuTime(servers)-cpuBefore
	times := slices.Concat(samples...)
	if err != nil || len(times) == 0 {
		return result{}, cmp.Or(err, context.DeadlineExceeded)
	}
	slices.Sort(times)
	n := decisions.Load()
	return result{c.name, float64(n) / elapsed.Seconds(), times[len(times)/2], times[len(times)*99/100], cpu / time.Duration(n)}, nil
}

// together runs the callers at once and returns the first one's error.
func together(callers int, call func(caller int) error) error {
	errs := make([]error, callers)
	var wg sync.WaitGroup
	for i := range errs {
		wg.Go(func() { errs[i] = call(i) })
	}
	wg.Wait()
	return cmp.Or(errs...)
}

// cpuTime returns the processor time that the servers say they have used.
func cpuTime(servers []*redistest.Server) (total time.Duration) {
	for _, s := range servers {
		total += s.CPUTime()
	}
	return total
}
