package core

import (
	"context"
	"errors"

	"github.com/sluice/sluice/core/internal/limits"
	"github.com/sluice/sluice/core/internal/memory"
	"github.com/sluice/sluice/core/internal/store"
)

// inlineLimits is the most limits that a policy can have and be decided without allocating.
const inlineLimits = 3

// A decision is one decision of the store, kept to report on it and to settle it.
type decision struct {
	set      *limits.Set
	key      memory.Key
	cost, at int64
	call     *store.Call // holds the results if a backend made them, or they do not fit inline
	inline   [inlineLimits]limits.Result
}

func (d *decision) results() []limits.Result {
	if d.call != nil {
		return d.call.Results
	}
	return d.inline[:len(d.set.Limits)]
}

// take has the store decide c.cost for the key against the set. Every decision but that of a
// fastPath plan passes through here.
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

// count counts an outcome. A caller that gave up was neither admitted nor refused.
func (l *Limiter) count(key memory.Key, admitted bool, err error) {
	if err == nil || errors.Is(err, ErrUnavailable) {
		l.table.CountOutcome(key, admitted)
	}
}

// settle changes by delta what the decision was charged and, if freeSlots is set, gives back its slots.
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

// cancel undoes an admitted decision.
func (l *Limiter) cancel(d *decision) { l.settle(d, -d.cost, true) }
