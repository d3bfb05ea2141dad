package core

import (
	"errors"

	"github.com/sluice/sluice/core/internal/limits"
	"github.com/sluice/sluice/core/internal/memory"
	"github.com/sluice/sluice/core/internal/store"
)

// inlineLimits is the most limits that a policy can have and be decided without allocating.
const inlineLimits = 3

// A decision is one request to the store and the store's answer. It is kept afterwards to report
// usage, to refund or add cost, and to free semaphore slots.
type decision struct {
	set  *limits.Set
	key  memory.Key
	cost int64
	at   int64 // when the memory table decided, on the table's clock

	// There is one result for each limit of the set. They are in call if a backend decided or there are
	// more than inlineLimits, and otherwise in inline.
	call   *store.Call
	inline [inlineLimits]limits.Result
}

func (d *decision) results() []limits.Result {
	if d.call != nil {
		return d.call.Results
	}
	return d.inline[:len(d.set.Limits)]
}

// newCall points the decision at set, and allocates the store.Call that will hold its results.
func (d *decision) newCall(key string, set *limits.Set, waitBudget int64) *store.Call {
	d.set, d.call = set, &store.Call{
		Key: key, KeyHash: uint64(d.key), Set: set, Cost: d.cost, WaitBudget: waitBudget,
		Results: make([]limits.Result, len(set.Limits)),
	}
	return d.call
}

// isLocal reports whether this process decided alone, because its Store did not answer.
func (d *decision) isLocal() bool { return d.call != nil && d.call.Local }

// count adds a request to the admitted or the refused of Stats. ErrUnavailable counts as a refusal; a
// caller whose context ended is not counted.
func (s *stores) count(key memory.Key, admitted bool, err error) {
	if err == nil || errors.Is(err, ErrUnavailable) {
		s.table.CountOutcome(key, admitted)
	}
}

// settle adds delta, which is negative for a refund, to what an admitted decision was charged. With
// freeSlots it also gives back the decision's semaphore slots. Either may make room, so it wakes the
// key's first waiter.
func (l *Limiter) settle(d *decision, delta int64, freeSlots bool) {
	if freeSlots = freeSlots && d.set.HasSemaphore; !freeSlots && delta == 0 {
		return
	}
	l.amend(d, delta, freeSlots, nil)
	l.queues.wake(d.key)
}

// cancel undoes an admitted decision: it refunds the whole cost and frees the slots.
func (l *Limiter) cancel(d *decision) { l.settle(d, -d.cost, true) }
