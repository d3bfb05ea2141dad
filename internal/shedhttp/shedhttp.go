// Package shedhttp runs an HTTP request under a Shedder, in the same way for every framework. C is the
// framework's context and H its kind of refusal handler.
package shedhttp

import (
	"math/rand/v2"
	"net/http"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice"
	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/internal/respond"
)

const (
	idleYieldOdds = 16               // one request in so many looks for a queue in the scheduler
	longYield     = time.Millisecond // a yield that takes longer has found one,
	busyYields    = 1000             // and the next so many requests all yield
)

// A Guard is one middleware's overload protection.
type Guard[C, H any] struct {
	rule       sluice.ShedRule[C, H]
	yieldsLeft atomic.Int32
}

// New returns the Guard for the rule.
func New[C, H any](rule sluice.ShedRule[C, H]) *Guard[C, H] {
	if rule.Shedder == nil {
		rule.Shedder = core.MustNewShedder(core.ShedderConfig{})
	}
	return &Guard[C, H]{rule: rule}
}

// Admit returns the request's Visit, or a Refusal with an Err, or neither if the rule skips the
// request. The caller defers the Visit's End, and sends the response through it.
func (s *Guard[C, H]) Admit(c C, r *http.Request, header http.Header) (*Visit, respond.Refusal[H]) {
	if s.rule.Skip != nil && s.rule.Skip(c) {
		return nil, respond.Refusal[H]{}
	}
	priority := core.PriorityNormal
	if s.rule.Priority != nil {
		priority = s.rule.Priority(c)
	}
	v := new(Visit)
	var err error
	if v.permit, err = s.rule.Shedder.Acquire(r.Context(), priority); err != nil {
		return nil, respond.Refusal[H]{Err: err, Handler: s.rule.OnRefused, Problem: respond.Failed(header, err)}
	}
	v.watchBody(r)
	s.showRunQueue()
	return v, respond.Refusal[H]{}
}

// showRunQueue lets the Shedder see a CPU bottleneck. Requests then queue in Go's scheduler before
// they reach any middleware, and each runs at full speed, unless it goes to the back of that queue
// once with the permit in hand. On an idle server that costs microseconds for nothing, so only a few
// requests do it until one finds a queue.
func (s *Guard[C, H]) showRunQueue() {
	busy := s.yieldsLeft.Load() > 0
	if !busy && rand.N(idleYieldOdds) != 0 {
		return
	}
	start := time.Now()
	runtime.Gosched()
	if time.Since(start) > longYield {
		s.yieldsLeft.Store(busyYields)
	} else if busy {
		s.yieldsLeft.Add(-1)
	}
}
