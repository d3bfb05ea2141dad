package core_test

import (
	"errors"
	"math/big"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/internal/testkit/property"
)

// A model is one key's use of one limit, kept in the plainest way.
type model struct {
	limit  core.Limit
	tokens big.Rat   // token bucket: in use at the time of last
	last   time.Time // or when the fixed window opened
	events []*event  // windows: what still counts; semaphore: who holds it
}

type event struct {
	at     time.Time
	cost   int
	tokens big.Rat // token bucket: in use just after it
}

func (m *model) refill(d time.Duration) *big.Rat {
	return new(big.Rat).Mul(big.NewRat(int64(d), int64(m.limit.Period())), big.NewRat(int64(m.limit.N()), 1))
}

func (m *model) advance(now time.Time) {
	per := m.limit.Period()
	switch m.limit.Kind() {
	case "token":
		refill := m.refill(now.Sub(m.last))
		m.last = now
		m.addTokens(refill.Neg(refill))
	case "fixed":
		if !now.Before(m.last.Add(per)) || m.used() == 0 {
			m.last, m.events = now, nil
		}
	case "sliding":
		m.events = slices.DeleteFunc(m.events, func(e *event) bool { return !now.Before(e.at.Add(per)) })
	}
}

func (m *model) addTokens(n *big.Rat) {
	if m.tokens.Add(&m.tokens, n); m.tokens.Sign() < 0 {
		m.tokens.SetInt64(0)
	}
}

func (m *model) used() (total int) {
	for _, e := range m.events {
		total += e.cost
	}
	whole, rest := new(big.Int).QuoRem(m.tokens.Num(), m.tokens.Denom(), new(big.Int))
	return total + int(whole.Int64()) + rest.Sign()
}

func (m *model) remaining() int { return max(m.limit.Capacity()-m.used(), 0) }

func (m *model) weight(cost int) int {
	if m.limit.Kind() == "concurrent" {
		return 1
	}
	return cost
}

func (m *model) charge(now time.Time, cost int) *event {
	e := &event{at: now, cost: m.weight(cost)}
	if m.limit.Kind() == "token" {
		m.addTokens(big.NewRat(int64(cost), 1))
		e.tokens.Set(&m.tokens)
	} else {
		m.events = append(m.events, e)
	}
	return e
}

func (m *model) settle(now time.Time, e *event, cost int) {
	switch {
	case m.limit.Kind() == "concurrent":
		e.cost = 0
	case cost > e.cost || m.limit.Kind() == "token" && m.refill(now.Sub(e.at)).Cmp(&e.tokens) < 0:
		m.charge(now, cost-e.cost)
	default:
		e.cost = cost
	}
}

func drawPolicy(t *rapid.T) (policy core.Policy) {
	n := rapid.IntRange(1, 12)
	per := rapid.SampledFrom([]time.Duration{time.Millisecond + 7, time.Second, 1234567891, time.Minute})
	all := core.Policy{
		core.TokenBucket(n.Draw(t, "n"), per.Draw(t, "per")).Burst(n.Draw(t, "burst")),
		core.FixedWindow(n.Draw(t, "n"), per.Draw(t, "per")),
		core.SlidingWindow(n.Draw(t, "n"), per.Draw(t, "per")),
		core.Semaphore(n.Draw(t, "n")),
	}
	return rapid.Permutation(all).Draw(t, "order")[:rapid.IntRange(1, len(all)).Draw(t, "limits")]
}

// A world is a limiter, and models of what it should know of one key.
type world struct {
	limiter *core.Limiter
	models  []*model
	open    []func(cost int) // releases a permit in both
}

func (w *world) advance() {
	for _, m := range w.models {
		m.advance(time.Now())
	}
}

func (w *world) fits(cost int) bool {
	w.advance()
	return !slices.ContainsFunc(w.models, func(m *model) bool { return m.weight(cost) > m.remaining() })
}

func (w *world) acquire(t *rapid.T) {
	cost := rapid.IntRange(1, 4).Draw(t, "cost")
	want := w.fits(cost)
	permit, err := w.limiter.Acquire(t.Context(), core.Request{Cost: cost})
	if want != (err == nil) {
		t.Fatalf("cost %d: got %v, want admitted %v", cost, err, want)
	}
	if refused, ok := errors.AsType[*core.RefusedError](err); ok {
		w.checkRetryAfter(t, refused, cost)
		return
	}
	var events []*event
	for _, m := range w.models {
		events = append(events, m.charge(time.Now(), cost))
	}
	w.open = append(w.open, func(cost int) {
		permit.SetCost(cost)
		permit.Release()
		for i, m := range w.models {
			m.settle(time.Now(), events[i], cost)
		}
	})
}

func (w *world) checkRetryAfter(t *rapid.T, refused *core.RefusedError, cost int) {
	noSlot := slices.ContainsFunc(refused.Usages(), func(u core.Usage) bool { return u.Exceeded && u.Limit.Kind() == "concurrent" })
	if refused.Never || noSlot || !rapid.Bool().Draw(t, "retry") {
		return
	}
	time.Sleep(refused.RetryAfter - 1)
	early := w.fits(cost)
	if time.Sleep(time.Nanosecond); early || !w.fits(cost) {
		t.Fatalf("%v is not exact", refused)
	}
}

func (w *world) release(t *rapid.T) {
	if len(w.open) > 0 {
		i := rapid.IntRange(0, len(w.open)-1).Draw(t, "permit")
		w.open[i](rapid.IntRange(0, 5).Draw(t, "true cost"))
		w.open = slices.Delete(w.open, i, i+1)
	}
}

func (w *world) compare(t *rapid.T) {
	w.advance()
	usages, _ := w.limiter.Peek(t.Context(), core.Request{})
	for i, m := range w.models {
		if usages[i].Remaining != m.remaining() {
			t.Fatalf("%v: %d remain, want %d", m.limit, usages[i].Remaining, m.remaining())
		}
	}
}

func TestLimiterMatchesModel(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			policy := drawPolicy(t)
			w := &world{limiter: limiter(policy...)}
			for _, l := range policy {
				w.models = append(w.models, &model{limit: l, last: time.Now()})
			}
			t.Repeat(map[string]func(*rapid.T){
				"":        w.compare,
				"acquire": w.acquire,
				"release": w.release,
				"sleep":   func(t *rapid.T) { time.Sleep(time.Duration(rapid.Int64Range(0, 2e9).Draw(t, "ns"))) },
			})
		})
	})
}
