package redisstore

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/core/internal/memory"
	"github.com/sluice/sluice/core/internal/store"
)

// A request is one call on its way to Redis and back.
type request struct {
	op
	address
	backend  *backend
	deadline time.Duration // on the Store's clock
	clears   bool          // it tells Redis that the backend holds no slots

	mu    sync.Mutex
	call  *store.Call // gets the answer; once the caller has left, a stand-in for the caller's own
	stage stage
	done  chan error // gets the outcome when the stage ceases to be waiting
	debt

	// Its caller has gone, and it neither settles nor is owed. If it has been sent already, it is refunded.
	needless atomic.Bool
}

// A stage says where a request's caller is.
type stage uint8

const (
	waiting  stage = iota
	answered       // and about to be woken
	gone           // it has left without Redis's answer, or there never was one
)

// ask sends a request and waits for its answer, at most for the timeout. When Redis gives none, the
// outcome is that of withoutRedis.
func (l *backend) ask(ctx context.Context, o op, call *store.Call) (err error) {
	s := l.store
	r, _ := s.requests.Get().(*request)
	if r == nil {
		r = &request{done: make(chan error, 1)}
	}
	r.op, r.address, r.backend, r.call, r.stage = o, s.locate(l.Name, call.Key), l, call, waiting
	if stalled, cause := r.lane.submit(r); cause != nil {
		defer s.recycle(r)
		return l.withoutRedis(&r.op, call, cause, false)
	} else if stalled && o.verb == settle { // its caller may have waited out the timeout once already
		fail([]*request{r}, errTimeout)
	}
	select {
	case err = <-r.done:
	case <-ctx.Done():
		r.leave(ctx.Err)
		err = <-r.done
	}
	if r.stage == answered { // any other is still in its lane's hands
		s.recycle(r)
	}
	return err
}

func (s *Store) recycle(r *request) {
	r.op, r.backend, r.call = op{}, nil, nil
	s.requests.Put(r)
}

// leave ends the caller's wait with the given outcome, unless it has ended.
func (r *request) leave(outcome func() error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.stage != waiting {
		return
	}
	err := outcome()
	if r.owed = r.verb == take && err == nil && r.call.Admitted; r.owed {
		r.call.Receipt = r
	}
	r.stage = gone
	r.needless.Store(!r.owed && r.verb != settle)
	standIn := *r.call
	standIn.Results = slices.Clone(standIn.Results)
	r.call = &standIn
	r.done <- err
}

// fail decides the requests without Redis, which may yet act on them.
func fail(requests []*request, cause error) {
	for _, r := range requests {
		r.leave(func() error { return r.backend.withoutRedis(&r.op, r.call, cause, true) })
	}
}

// post sends a request that nobody waits for. If its lane is down, resume makes up for it.
func (r *request) post() { _, _ = r.lane.submit(r) }

// prepare readies the request to be sent now, and reports whether it still needs to be.
func (r *request) prepare() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.owed {
		r.verb, r.waitBudget = settle, 0
	}
	if r.verb == settle {
		r.mark()
	}
	return !r.needless.Load()
}

// mark says what each limit is to be settled against. Slots are counted only now, when every earlier
// request for the key has had its answer.
func (r *request) mark() {
	r.clears = true
	for i, lim := range r.set.Limits {
		mark := int64(unmarked)
		switch {
		case lim.HoldsSlots():
			mark = r.backend.copy.Held(memory.Key(r.call.KeyHash), lim)
			r.clears = r.clears && mark == 0
		case r.amount == 0 || r.call.Results[i].Wait > 0:
		case r.amount > 0:
			mark = 0 // only a refund needs to find the charge
		default:
			mark = micros(r.call.At + r.call.Results[i].ResetAfter)
		}
		r.marks = r.marks.with(mark)
	}
}

// finish runs answer, and wakes the caller if there still is one.
func (r *request) finish(answer func()) {
	r.mu.Lock()
	answer()
	wake := r.stage == waiting
	if wake {
		r.stage = answered
	}
	r.mu.Unlock()
	if wake {
		r.done <- nil
	}
}
