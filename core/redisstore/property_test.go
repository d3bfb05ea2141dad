package redisstore_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/internal/testkit/property"
)

// TestAgreesWithMemory makes the same calls on both stores, and compares all that they answer.
func TestAgreesWithMemory(t *testing.T) {
	onEachServer(t, func(t *testing.T, addr string) {
		property.Check(t, func(t *rapid.T) {
			rapid.SyncTest(t, func(t *rapid.T) {
				shapes := rapid.SliceOfNDistinct(shapeGen, 1, 3, func(s shape) string { return s.name }).Draw(t, "shapes")
				p := &pair{shapes: shapes}
				cfg := core.Config{Name: "api", Policy: p.policy(t), Plans: core.Plans{"pro": p.policy(t)}}
				cfg.Observe = func(e core.Event) { p.events += fmt.Sprintln(e.Kind, e.Key, e.Usage) }
				p.limiters[0] = core.MustNew(cfg)
				cfg.Store = openVirtual(t, addr, 0)
				p.limiters[1] = core.MustNew(cfg)
				t.Repeat(map[string]func(*rapid.T){
					"acquire": p.acquire, "acquire again": p.acquire, "settle": p.settle,
					"sleep": sleep, "update": p.update, "reset": p.reset, "peek": p.peek, "adjust": p.adjust,
				})
			})
		})
	})
}

// Requests for one key that share a batch are charged in one step, which must come to the same as one by one.
func TestACrowdAgreesWithMemory(t *testing.T) {
	onEachServer(t, func(t *testing.T, addr string) {
		property.Check(t, func(t *rapid.T) {
			rapid.SyncTest(t, func(t *rapid.T) {
				p, cfg := new(pair), core.Config{Name: "api"}
				for _, s := range rapid.SliceOfNDistinct(shapeGen, 1, 2, func(s shape) string { return s.name }).Draw(t, "shapes") {
					cfg.Policy = append(cfg.Policy, s.limit(t))
				}
				p.limiters[0] = core.MustNew(cfg)
				cfg.Store = openVirtual(t, addr, 0)
				p.limiters[1] = core.MustNew(cfg)
				for range 4 {
					p.crowd(t)
					p.peek(t)
					sleep(t)
				}
			})
		})
	})
}

// A shape draws limits that share their usage.
type shape struct {
	name  string
	limit func(*rapid.T) core.Limit
}

// maxNumber is the largest number of a limit, or less where an int has 32 bits.
const maxNumber = min(1e12, math.MaxInt/5)

var (
	numberGen = rapid.OneOf(rapid.IntRange(1, 7), rapid.IntRange(1, 1000), rapid.IntRange(maxNumber-9, maxNumber))
	costGen   = rapid.OneOf(rapid.Just(1), rapid.IntRange(0, 4), rapid.IntRange(0, 2000), rapid.IntRange(0, 2*maxNumber))
	periodGen = rapid.SampledFrom([]time.Duration{time.Second, 7*time.Second + 13, time.Hour, 30 * 24 * time.Hour})
	// A sliding window merges records on a grid. For these periods both stores' grids fall together.
	windowGen = rapid.SampledFrom([]time.Duration{3 * time.Second, time.Minute, time.Hour})

	shapeGen = rapid.Custom(func(t *rapid.T) shape {
		per, window := periodGen.Draw(t, "period"), windowGen.Draw(t, "window")
		n := func(t *rapid.T, from, to int) int { return rapid.IntRange(from, to).Draw(t, "n") }
		s := rapid.SampledFrom([]shape{
			{"token", func(t *rapid.T) core.Limit {
				rate := numberGen.Draw(t, "rate")
				return core.TokenBucket(rate, per).Burst(n(t, 1, min(rate*5, maxNumber)))
			}},
			{"leaky", func(t *rapid.T) core.Limit { return core.LeakyBucket(n(t, 1, 1000), per).Queue(n(t, 0, 9)) }},
			{"fixed", func(t *rapid.T) core.Limit { return core.FixedWindow(numberGen.Draw(t, "n"), window) }},
			{"aligned", func(t *rapid.T) core.Limit {
				return core.FixedWindow(n(t, 1, 9), window).Aligned(time.FixedZone("", 19800))
			}},
			{"monthly", func(t *rapid.T) core.Limit { return core.Monthly(n(t, 1, 9), time.UTC).From(2) }},
			{"sliding", func(t *rapid.T) core.Limit { return core.SlidingWindow(n(t, 1, 32), window) }},
			{"sliding", func(t *rapid.T) core.Limit { return core.SlidingWindow(n(t, 33, 5000), window) }},
			{"semaphore", func(t *rapid.T) core.Limit { return core.Semaphore(n(t, 1, 4)) }},
		}).Draw(t, "kind")
		if rapid.IntRange(0, 4).Draw(t, "shadow") < 4 {
			return s
		}
		return shape{s.name + " shadow", func(t *rapid.T) core.Limit { return s.limit(t).Shadow() }}
	})
)

// A pair is a limiter in memory and one on Redis.
type pair struct {
	shapes   []shape
	limiters [2]*core.Limiter
	permits  [][2]*core.Permit
	events   string // since the last answer
}

func (p *pair) policy(t *rapid.T) (policy core.Policy) {
	for _, s := range p.shapes {
		limit := s.limit(t)
		if limit.Period() > 0 && rapid.IntRange(0, 3).Draw(t, "ban") == 3 {
			first := periodGen.Draw(t, "first ban")
			limit = limit.Ban(first, first*time.Duration(rapid.IntRange(1, 5).Draw(t, "longest ban")))
		}
		if limit.Period() > 0 && rapid.Bool().Draw(t, "warn") {
			limit = limit.WarnAt(rapid.Float64Range(0.01, 1).Draw(t, "share"))
		}
		policy = append(policy, limit)
	}
	return policy
}

func (p *pair) agree(t *rapid.T, answer func(i int, l *core.Limiter) string) {
	var answers [2]string
	for i, l := range p.limiters {
		answers[i] = answer(i, l)
		answers[i], p.events = answers[i]+p.events, ""
	}
	equal(t, "on Redis, against memory", answers[1], answers[0])
}

func drawRequest(t *rapid.T) core.Request {
	return core.Request{
		Key:  rapid.SampledFrom([]string{"a", "a", "b"}).Draw(t, "key"),
		Plan: rapid.SampledFrom([]string{"", "", "pro"}).Draw(t, "plan"),
		Cost: costGen.Draw(t, "cost"),
	}
}

func (p *pair) acquire(t *rapid.T) {
	req := drawRequest(t)
	var permits [2]*core.Permit
	p.agree(t, func(i int, l *core.Limiter) (answer string) {
		permits[i], answer = acquireNow(l, req)
		return answer
	})
	p.permits = append(p.permits, permits)
}

// crowd makes one request several times at once, and keeps the permits.
func (p *pair) crowd(t *rapid.T) {
	req, size := drawRequest(t), rapid.IntRange(2, 40).Draw(t, "crowd")
	p.agree(t, func(_ int, l *core.Limiter) string {
		answers := make([]string, size)
		var wg sync.WaitGroup
		for i := range answers {
			wg.Go(func() { _, answers[i] = acquireNow(l, req) })
		}
		wg.Wait()
		slices.Sort(answers)
		return strings.Join(answers, "\n")
	})
}

// acquireNow has no time to wait, so that a leaky bucket never moves the clock between the two stores' calls.
func acquireNow(l *core.Limiter, req core.Request) (*core.Permit, string) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Nanosecond)
	defer cancel()
	permit, err := l.Acquire(ctx, req)
	if refused, ok := errors.AsType[*core.RefusedError](err); ok {
		return &permit, fmt.Sprint(err, refused.Usages())
	}
	return &permit, fmt.Sprint(err, permit.Usages())
}

func (p *pair) settle(t *rapid.T) {
	if len(p.permits) == 0 {
		t.Skip("no permit")
	}
	permits := p.permits[len(p.permits)-1-rapid.IntRange(0, len(p.permits)-1).Draw(t, "permit")]
	cost := rapid.OneOf(rapid.Just(0), costGen).Draw(t, "true cost")
	p.agree(t, func(i int, _ *core.Limiter) string {
		permits[i].SetCost(cost)
		permits[i].Release()
		return ""
	})
	p.peek(t)
}

func (p *pair) peek(t *rapid.T) {
	req := drawRequest(t)
	p.agree(t, func(_ int, l *core.Limiter) string { return fmt.Sprint(l.Peek(t.Context(), req)) })
}

func (p *pair) adjust(t *rapid.T) {
	req, delta := drawRequest(t), costGen.Draw(t, "delta")*rapid.SampledFrom([]int{1, -1}).Draw(t, "sign")
	p.agree(t, func(_ int, l *core.Limiter) string { return fmt.Sprint(l.Adjust(t.Context(), req, delta)) })
}

func (p *pair) reset(t *rapid.T) {
	req := drawRequest(t)
	p.agree(t, func(_ int, l *core.Limiter) string { return fmt.Sprint(l.Reset(t.Context(), req)) })
}

func (p *pair) update(t *rapid.T) {
	policy, plans := p.policy(t), core.Plans{"pro": p.policy(t)}
	for _, l := range p.limiters {
		must(t, l.Update(policy, plans))
	}
}

func sleep(t *rapid.T) {
	unit := rapid.SampledFrom([]time.Duration{time.Microsecond, 10 * time.Millisecond, time.Second, time.Minute}).Draw(t, "unit")
	time.Sleep(unit * time.Duration(rapid.IntRange(1, 99).Draw(t, "units")))
}
