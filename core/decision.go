package core

import (
	"context"
	"errors"

	"github.com/sluice/sluice/core/internal/limits"
	"github.com/sluice/sluice/core/internal/memory"
	"github.com/sluice/sluice/core/internal/store"
)

// This file sends a request to the store that decides it, the memory table or a shared backend, and
// later settles what was charged with the same store.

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

// take asks the store to admit d.cost for the key under every limit of the set, and leaves the answer
// in d. The caller has set d.key and d.cost. waitBudget is how many nanoseconds the caller will sleep
// for a leaky bucket. Every request passes through here, except on a plan's fast path.
func (l *Limiter) take(ctx context.Context, d *decision, key string, set *limits.Set, waitBudget int64, mode memory.Mode) (admitted bool, err error) {
	d.set, d.call = set, nil
	if l.backend != nil || len(set.Limits) > inlineLimits {
		d.call = &store.Call{
			LocalKey: d.key, Set: set, Cost: d.cost, WaitBudget: waitBudget,
			Results: make([]limits.Result, len(set.Limits)),
		}
		if l.backend != nil {
			return l.takeShared(ctx, d.call, key, mode)
		}
	}
	d.at, admitted = l.table.Take(d.key, set, d.cost, waitBudget, mode, d.results())
	return admitted, nil
}

// takeShared is take for a limiter with a Store.
func (l *Limiter) takeShared(ctx context.Context, call *store.Call, key string, mode memory.Mode) (admitted bool, err error) {
	call.Key = key
	if mode == memory.Peek {
		err = l.backend.Peek(ctx, call)
	} else {
		err = l.backend.Take(ctx, call)
	}
	admitted = err == nil && call.Admitted
	if mode == memory.ChargeAndCount {
		l.count(call.LocalKey, admitted, err)
	}
	return admitted, err
}

// count adds a request to the admitted or the refused of Stats. ErrUnavailable counts as a refusal; a
// caller whose context ended is not counted.
func (l *Limiter) count(key memory.Key, admitted bool, err error) {
	if err == nil || errors.Is(err, ErrUnavailable) {
		l.table.CountOutcome(key, admitted)
	}
}

// settle adds delta, which is negative for a refund, to what an admitted decision was charged. With
// freeSlots it also gives back the decision's semaphore slots. Either may make room, so it wakes the
// key's first waiter.
func (l *Limiter) settle(d *decision, delta int64, freeSlots bool) {
	if freeSlots = freeSlots && d.set.HasSemaphore; !freeSlots && delta == 0 {
		return
	}
	if l.backend != nil {
		l.backend.Settle(d.call, delta, freeSlots)
	} else {
		l.table.Settle(d.key, d.set, d.at, d.results(), delta, freeSlots)
	}
	l.queues.wake(d.key)
}

// cancel undoes an admitted decision: it refunds the whole cost and frees the slots.
func (l *Limiter) cancel(d *decision) { l.settle(d, -d.cost, true) }
