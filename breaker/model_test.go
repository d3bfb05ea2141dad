package breaker_test

import (
	"context"
	"net/http"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/sluice/sluice/breaker"
	"github.com/sluice/sluice/internal/testkit/property"
)

// A model is a circuit for calls that come one at a time, written as plainly as can be.
type model struct {
	cfg     breaker.Config
	now     time.Duration
	tripped bool
	until   time.Duration
	openFor time.Duration
	history []past // since it last closed
	counts  breaker.Counts
}

type past struct {
	at     time.Duration
	failed bool
}

func (m *model) circuit() breaker.Circuit {
	c := breaker.Circuit{Key: hostA, Counts: m.counts}
	switch {
	case m.tripped && m.now < m.until:
		c.State, c.TimeLeft = breaker.Open, m.until-m.now
	case m.tripped:
		c.State = breaker.HalfOpen
	}
	return c
}

func (m *model) record(failed bool) {
	if failed {
		m.counts.Failures++
	} else {
		m.counts.Successes++
	}
	switch {
	case m.tripped && failed:
		m.open(min(2*m.openFor, m.cfg.MaxOpenFor))
	case m.tripped:
		m.tripped, m.history = false, nil
	default:
		m.history = append(m.history, past{m.now, failed})
		if failed && m.shouldOpen() {
			m.open(m.cfg.OpenFor)
		}
	}
}

func (m *model) open(d time.Duration) { m.tripped, m.openFor, m.until = true, d, m.now+d }

func (m *model) shouldOpen() bool {
	var streak, calls, failures int
	for _, p := range m.history {
		recent := m.now-p.at < m.cfg.Window
		if recent {
			calls++
		}
		if recent && p.failed {
			failures++
		}
		if streak++; !p.failed {
			streak = 0
		}
	}
	return m.cfg.Failures != breaker.Off && streak >= m.cfg.Failures ||
		m.cfg.FailureRatio != breaker.Off && calls >= m.cfg.MinRequests &&
			float64(failures) >= m.cfg.FailureRatio*float64(calls)
}

func TestAgainstModel(t *testing.T) {
	type step struct {
		pause time.Duration
		call  string
	}
	replies := map[string]reply{"ok": ok, "500": down, "error": unreachable, "broken": breaksOff, "cancelled": hung}
	steps := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) step {
		// Whole seconds are whole steps of the window, which makes the model's exact window the same.
		return step{
			rapid.SampledFrom([]time.Duration{0, 0, 0, 1, 1, 2, 5, 11}).Draw(t, "pause") * time.Second,
			rapid.SampledFrom([]string{"ok", "ok", "500", "error", "broken", "cancelled"}).Draw(t, "call"),
		}
	}), 40, 120)

	property.Check(t, func(rt *rapid.T) {
		m := model{cfg: breaker.Config{
			Failures:     rapid.SampledFrom([]int{1, 3, 6, breaker.Off}).Draw(rt, "Failures"),
			FailureRatio: rapid.SampledFrom([]float64{0.25, 0.5, 0.75, 1, breaker.Off}).Draw(rt, "FailureRatio"),
			MinRequests:  rapid.IntRange(1, 8).Draw(rt, "MinRequests"),
			Window:       10 * time.Second,
			OpenFor:      rapid.SampledFrom([]time.Duration{1, 3}).Draw(rt, "OpenFor") * time.Second,
			MaxOpenFor:   7 * time.Second,
		}}
		script := steps.Draw(rt, "steps")
		var got, want []breaker.Circuit
		withRig(t, m.cfg, func(r *rig) {
			for _, s := range script {
				ctx, cancel := context.WithCancel(r.Context())
				r.answer(func(req *http.Request) (*http.Response, error) {
					if s.call == "cancelled" {
						cancel()
					}
					return replies[s.call](req)
				})
				r.do(request(ctx, "POST", hostA, nil)) // which, once cancelled, never goes on as a witness
				cancel()
				switch {
				case m.circuit().State == breaker.Open:
					m.counts.Refusals++
				case s.call != "cancelled":
					m.record(s.call != "ok")
				}
				time.Sleep(s.pause)
				m.now += s.pause
				got, want = append(got, r.circuit(hostA)), append(want, m.circuit())
			}
		})
		for i := range got {
			if got[i] != want[i] {
				rt.Fatalf("step %d: got %+v, want %+v", i, got[i], want[i])
			}
		}
	})
}
