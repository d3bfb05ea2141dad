package engine

import (
	"math/rand/v2"
	"net/http"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice"
	"github.com/sluice/sluice/core"
)

const (
	idleYieldOdds = 16               // one request in so many looks for a queue in the scheduler
	longYield     = time.Millisecond // a yield that takes longer has found one,
	busyYields    = 1000             // and the next so many requests all yield
)

// A Shed is one middleware's overload protection.
type Shed[C, H any] struct {
	rule       sluice.ShedRule[C, H]
	yieldsLeft atomic.Int32
}

// NewShed returns the engine for the rule.
func NewShed[C, H any](rule sluice.ShedRule[C, H]) *Shed[C, H] {
	if rule.Shedder == nil {
		rule.Shedder = core.MustNewShedder(core.ShedderConfig{})
	}
	return &Shed[C, H]{rule: rule}
}

// Admit returns the request's Visit, or a Refusal with an Err, or neither if the rule skips the
// request. The caller defers the Visit's End, and sends the response through it.
func (s *Shed[C, H]) Admit(c C, r *http.Request, header http.Header) (*Visit, Refusal[H]) {
	if s.rule.Skip != nil && s.rule.Skip(c) {
		return nil, Refusal[H]{}
	}
	priority := core.PriorityNormal
	if s.rule.Priority != nil {
		priority = s.rule.Priority(c)
	}
	v := new(Visit)
	var err error
	if v.permit, err = s.rule.Shedder.Acquire(r.Context(), priority); err != nil {
		return nil, Refuse(header, s.rule.OnRefused, err)
	}
	v.watchBody(r)
	s.showRunQueue()
	return v, Refusal[H]{}
}

// showRunQueue lets the Shedder see a CPU bottleneck. Requests then queue in Go's scheduler before
// they reach any middleware, and each runs at full speed, unless it goes to the back of that queue
// once with the permit in hand. On an idle server that costs microseconds for nothing, so only a few
// requests do it until one finds a queue.
func (s *Shed[C, H]) showRunQueue() {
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
