package redisstore

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/limits"
	"github.com/sluice/sluice/internal/store"
)

var errTimeout = errors.New("no reply from Redis within Options.Timeout")

// A request is one call on its way to Redis and back.
type request struct {
	op
	address
	ledger *ledger
	clears bool // it tells Redis that the ledger holds no slots

	mu    sync.Mutex
	call  *store.Call // gets the answer; once the caller has left, a stand-in for the caller's own
	stage stage

	done  chan error
	timer *time.Timer
}

// A stage says where a request's caller is.
type stage uint8

const (
	waiting   stage = iota
	answered        // and about to be woken
	gone            // Redis must still hear of it: it was admitted without Redis, or it settles
	withdrawn       // it need not be sent; if it has been, it stays charged
	cancelled       // it need not be sent; if it has been, it is refunded
)

// ask sends a request and waits for its answer, at most for the timeout. When Redis gives none, the
// outcome is that of otherwise, which is told why and whether Redis may yet act on the request.
func (l *ledger) ask(ctx context.Context, o op, call *store.Call, otherwise func(cause error, sent bool) error) error {
	s := l.store
	r, _ := s.requests.Get().(*request)
	if r == nil {
		r = &request{done: make(chan error, 1), timer: time.NewTimer(s.opts.Timeout)}
	}
	r.op, r.address, r.ledger, r.call, r.stage = o, s.locate(l.Name, call.Key), l, call, waiting
	if err := r.lane.submit(r); err != nil {
		s.recycle(r)
		return otherwise(err, false)
	}
	r.timer.Reset(s.opts.Timeout)
	var err error
	select {
	case err = <-r.done:
	case <-r.timer.C:
		if left, err := r.leave(withdrawn, func() error { return otherwise(errTimeout, true) }); left {
			return err
		}
		err = <-r.done
	case <-ctx.Done():
		r.timer.Stop()
		if left, err := r.leave(cancelled, ctx.Err); left {
			return err
		}
		err = <-r.done
	}
	if err != nil {
		return otherwise(err, true) // not recycled: its batch may still be in go-redis's hands
	}
	s.recycle(r)
	return nil
}

func (s *Store) recycle(r *request) {
	r.timer.Stop()
	r.op, r.ledger, r.call = op{}, nil, nil
	s.requests.Put(r)
}

// leave ends the caller's wait with the given outcome, unless the answer has just come.
func (r *request) leave(as stage, outcome func() error) (left bool, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.stage == answered {
		return false, nil
	}
	err = outcome()
	if r.stage = as; r.verb == settle || r.verb == take && err == nil && r.call.Admitted {
		r.stage = gone
	}
	standIn := *r.call
	standIn.Readings = append([]limits.Reading(nil), standIn.Readings...)
	r.call = &standIn
	return true, err
}

// post sends a request that nobody waits for. If its lane is down, resume makes up for it.
func (r *request) post() { _ = r.lane.submit(r) }

// prepare readies the request to be sent now, and reports whether it still needs to be.
func (r *request) prepare() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.verb == settle {
		r.mark()
	}
	return r.stage == waiting || r.stage == gone
}

// mark says what each limit is to be settled against. Slots are counted only now, when every earlier
// request for the key has had its answer.
func (r *request) mark() {
	r.clears = true
	for i, s := range r.set.Specs {
		mark := int64(unmarked)
		if s.Kind == limits.Semaphore {
			mark = r.ledger.Local.Held(r.call.LocalKey, s)
			r.clears = r.clears && mark == 0
		} else if r.amount != 0 && r.call.Readings[i].Wait == 0 {
			mark = micros(r.call.At + r.call.Readings[i].Full)
		}
		r.marks = r.marks.with(mark)
	}
}

// finish runs answer, unless it is nil, and wakes the caller if there still is one.
func (r *request) finish(err error, answer func()) {
	r.mu.Lock()
	if answer != nil {
		answer()
	}
	wake := r.stage == waiting
	if wake {
		r.stage = answered
	}
	r.mu.Unlock()
	if wake {
		r.done <- err
	}
}

func fail(requests []*request, cause error) {
	for _, r := range requests {
		r.finish(cause, nil)
	}
}
