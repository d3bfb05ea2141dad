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

// A claim is one decision of the store, kept to report on it and to settle it.
type claim struct {
	set      *limits.Set
	key      memory.Key
	cost, at int64
	call     *store.Call // holds the readings if a ledger made them, or they do not fit inline
	inline   [inlineLimits]limits.Reading
}

func (c *claim) readings() []limits.Reading {
	if c.call != nil {
		return c.call.Readings
	}
	return c.inline[:len(c.set.Specs)]
}

// take has the store decide c.cost for the key against the set. Every decision but that of a
// plain plan passes through here.
func (l *Limiter) take(ctx context.Context, c *claim, key string, set *limits.Set, patience int64, mode memory.Mode) (admitted bool, err error) {
	c.set, c.call = set, nil
	if l.ledger != nil || len(set.Specs) > inlineLimits {
		c.call = &store.Call{
			LocalKey: c.key, Set: set, Cost: c.cost, Patience: patience,
			Readings: make([]limits.Reading, len(set.Specs)),
		}
		if l.ledger != nil {
			return l.takeShared(ctx, c.call, key, mode)
		}
	}
	c.at, admitted = l.table.Take(c.key, set, c.cost, patience, mode, c.readings())
	return admitted, nil
}

func (l *Limiter) takeShared(ctx context.Context, call *store.Call, key string, mode memory.Mode) (admitted bool, err error) {
	call.Key = key
	if mode == memory.Look {
		err = l.ledger.Look(ctx, call)
	} else {
		err = l.ledger.Take(ctx, call)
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
		l.table.Count(key, admitted)
	}
}

// settle changes by delta what the claim was charged and, if free is set, gives back its slots.
func (l *Limiter) settle(c *claim, delta int64, free bool) {
	if free = free && c.set.Holds; !free && delta == 0 {
		return
	}
	if l.ledger != nil {
		l.ledger.Settle(c.call, delta, free)
	} else {
		l.table.Settle(c.key, c.set, c.at, c.readings(), delta, free)
	}
	l.lines.wake(c.key)
}

// cancel undoes an admitted claim.
func (l *Limiter) cancel(c *claim) { l.settle(c, -c.cost, true) }
