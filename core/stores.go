package core

import (
	"context"
	"time"

	"github.com/sluice/sluice/core/internal/limits"
	"github.com/sluice/sluice/core/internal/memory"
	"github.com/sluice/sluice/core/internal/store"
)

// This file is the only one that knows whether a limiter keeps its usage in memory or in a shared
// Store. It branches where an interface would be usual, because a call through an interface would move
// every Permit to the heap.

// sharedPoll is how often the first waiter asks a Store for a semaphore's slot. Another process may
// free one, and cannot wake the waiter.
const sharedPoll = 10 * time.Millisecond

// stores is where a Limiter keeps its usage.
type stores struct {
	// table hashes keys and counts outcomes. It holds the usage too, unless there is a backend.
	table   *memory.Table
	backend store.Backend // nil without a Store
}

// open makes the table and, if shared is not nil, the backend.
func (s *stores) open(shared Store, binding store.Binding) (err error) {
	s.table = memory.New(binding.MaxKeys)
	if shared != nil {
		s.backend, err = shared.Open(binding)
	}
	return err
}

// inMemory reports whether the table holds the usage, so that a fast path may go straight to it.
func (s *stores) inMemory() bool { return s.backend == nil }

// take asks the store to admit d.cost for the key under every limit of the set, and leaves the answer
// in d. The caller has set d.key and d.cost. waitBudget is how many nanoseconds the caller will sleep
// for a leaky bucket. Every request passes through here, except on a plan's fast path.
func (s *stores) take(ctx context.Context, d *decision, key string, set *limits.Set, waitBudget int64, mode memory.Mode) (admitted bool, err error) {
	d.set, d.call = set, nil
	if !s.inMemory() || len(set.Limits) > inlineLimits {
		d.newCall(key, set, waitBudget)
		if !s.inMemory() {
			return s.takeShared(ctx, d.call, mode)
		}
	}
	d.at, admitted = s.table.Take(d.key, set, d.cost, waitBudget, mode, d.results())
	return admitted, nil
}

// takeShared is take for a limiter with a Store.
func (s *stores) takeShared(ctx context.Context, call *store.Call, mode memory.Mode) (admitted bool, err error) {
	if mode == memory.Peek {
		err = s.backend.Peek(ctx, call)
	} else {
		err = s.backend.Take(ctx, call)
	}
	admitted = err == nil && call.Admitted
	if mode == memory.ChargeAndCount {
		s.count(memory.Key(call.KeyHash), admitted, err)
	}
	return admitted, err
}

// amend adds delta to what an admitted decision was charged. With freeSlots it also gives back the
// decision's semaphore slots. Unless after is nil, it gets the results that a delta above 0 left in the store.
func (s *stores) amend(d *decision, delta int64, freeSlots bool, after []limits.Result) {
	if s.inMemory() {
		s.table.Settle(d.key, d.set, d.at, d.results(), delta, freeSlots, after)
	} else {
		d.call.Settled = after
		s.backend.Settle(d.call, delta, freeSlots)
	}
}

// adjust adds delta to the key's use of the set's rates, and leaves in d what a Peek would then.
func (s *stores) adjust(d *decision, key string, set *limits.Set, delta, waitBudget int64) {
	if call := d.newCall(key, set, waitBudget); s.inMemory() {
		s.table.Adjust(d.key, set, delta, d.cost, waitBudget, call.Results)
	} else {
		s.backend.Adjust(call, delta)
	}
}

// ban starts the ban of the limit by, unless the key is banned, and leaves in d what a Peek would then.
// local says that the refusal was this process's estimate, which must not ban the key in a Store.
func (s *stores) ban(d *decision, key string, set *limits.Set, by *limits.Compiled, waitBudget int64, local bool) (started bool) {
	call := d.newCall(key, set, waitBudget)
	if s.inMemory() {
		return s.table.Ban(d.key, set, by, d.cost, waitBudget, call.Results)
	}
	call.Local = local
	s.backend.Ban(call, by)
	return call.BanStarted
}

// reset forgets the key's usage and bans.
func (s *stores) reset(ctx context.Context, key string) error {
	d := decision{key: s.table.Key(key)}
	if s.inMemory() {
		s.table.Reset(d.key)
		return nil
	}
	return s.backend.Reset(ctx, d.newCall(key, limits.NewSet(), 0))
}

// pollForSlot returns a channel that says when a semaphore's first waiter should ask again without
// having been woken. In memory every release wakes it, so the channel is nil.
func (s *stores) pollForSlot() <-chan time.Time {
	if s.inMemory() {
		return nil
	}
	return time.After(sharedPoll)
}

// stats returns the counters that the table and the backend keep.
func (s *stores) stats() Stats {
	table := s.table.Stats()
	stats := Stats{Admitted: table.Admitted, Refused: table.Refused, Keys: table.Keys, Evicted: table.Evicted}
	if !s.inMemory() {
		shared := s.backend.Stats()
		stats.Shared, stats.StoreDown, stats.Keys, stats.Evicted = true, shared.Down, shared.Keys, shared.Evicted
		stats.LocalDecisions, stats.Processes = shared.LocalDecisions, shared.Processes
	}
	return stats
}
