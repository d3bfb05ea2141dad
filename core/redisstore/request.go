package redisstore

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/core/internal/memory"
	"github.com/sluice/sluice/core/internal/store"
)

// A request waits in its lane, flies in a batch, and lands. Its caller may leave at any point, with an
// outcome from fallback.go or with its context's error:
//
//	                  pending ------------> in flight ----------> landed
//	caller waiting       |                      |                    answered: it gets Redis's decision
//	                     | Timeout, outage,     | Timeout, failure,
//	                     | MaxPending, context  | context
//	                     v                      v
//	caller has left   dropped               in flight ----------> landed
//	                                                                 reconciled with the key's account
//
// Every batch lands in the end: if its reply is lost, the lane asks Redis whether it ran (recovery.go).
// Whatever a dropped or a reconciled request leaves in the account is reported by a request of its own,
// which never has a caller.

// A request is one op on one key, on its way to Redis and back.
type request struct {
	op
	address
	backend  *backend
	hash     memory.Key    // stands for the key in this process
	deadline time.Duration // on the Store's clock

	mu       sync.Mutex
	call     *store.Call  // gets the answer; nil once the caller has left
	entered  *localCharge // what the key's account holds for the request, if anything
	answered bool         // its caller is about to get Redis's answer, and can no longer leave
	left     atomic.Bool  // its caller has left, or it never had one
	done     chan error   // wakes the caller
}

// ask sends a request and waits for its answer, at most for the timeout. When Redis gives none, the
// outcome is that of withoutRedis.
func (b *backend) ask(ctx context.Context, o op, call *store.Call) (err error) {
	s := b.store
	r, _ := s.requests.Get().(*request)
	if r == nil {
		r = &request{done: make(chan error, 1)}
	}
	o.holder, o.lease = b.holder, s.opts.Lease
	r.op, r.address, r.backend, r.hash, r.call = o, b.addressOf(call), b, keyOf(call), call
	if cause := r.partition.lane.submit(r); cause != nil {
		defer s.recycle(r)
		return b.withoutRedis(r, cause)
	}
	select {
	case err = <-r.done:
	case <-ctx.Done():
		r.leave(ctx.Err)
		err = <-r.done
	}
	if !r.left.Load() { // any other is still in its lane's hands
		s.recycle(r)
	}
	return err
}

func (s *Store) recycle(r *request) {
	r.op, r.backend, r.call, r.entered, r.answered = op{}, nil, nil, nil, false
	s.requests.Put(r)
}

// unattended returns a request about the account's key that nobody waits for.
func (b *backend) unattended(o op, a *account) *request {
	o.holder, o.lease = b.holder, b.store.opts.Lease
	r := &request{op: o, address: a.address, backend: b, hash: a.key}
	r.left.Store(true)
	return r
}

// leave ends the caller's wait with the given outcome, unless it has ended.
func (r *request) leave(outcome func() error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.answered || r.left.Load() {
		return
	}
	err := outcome()
	r.call = nil
	r.left.Store(true)
	r.done <- err
}

// giveUp has the callers of the requests go on without Redis.
func giveUp(requests []*request, cause error) {
	for _, r := range requests {
		r.leave(func() error { return r.backend.withoutRedis(r, cause) })
	}
}

// claim reports whether the caller is still waiting, and if so keeps it from leaving.
func (r *request) claim() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.answered = !r.left.Load()
	return r.answered
}

// statesSlots reports whether the request tells Redis how many slots are held. That number is right
// only if no other batch in flight has the key.
func (r *request) statesSlots() bool { return r.verb == settle && r.set.HasSemaphore }

// countSlots adds to the request's marks how many slots of each semaphore are held now.
func (r *request) countSlots() {
	stripe := r.backend.accounts.lock(r.hash)
	defer stripe.Unlock()
	var counted marks
	for i, lim := range r.set.Limits {
		switch {
		case !lim.HoldsSlots():
			counted = counted.with(r.marks.at(i))
		case r.backend.store.closed():
			counted = counted.with(0)
		default:
			counted = counted.with(stripe.byKey[r.hash].held(lim))
		}
	}
	r.marks = counted
}
