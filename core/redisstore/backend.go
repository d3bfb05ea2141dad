package redisstore

import (
	"context"
	"crypto/rand"
	"sync/atomic"

	"github.com/sluice/sluice/core/internal/limits"
	"github.com/sluice/sluice/core/internal/memory"
	"github.com/sluice/sluice/core/internal/store"
)

const idLen = 13 // 65 random bits

// newID returns a name that no other process has.
func newID() string { return rand.Text()[:idLen] }

// A backend is one limiter's side of the Store.
type backend struct {
	store.Binding
	store    *Store
	holder   string // names this limiter's leases
	copy     localCopy
	accounts accounts
	fleet    fleetSize

	localDecisions atomic.Uint64
}

func newBackend(s *Store, binding store.Binding) *backend {
	b := &backend{Binding: binding, store: s, holder: newID()}
	b.copy.init(binding.MaxKeys)
	b.accounts.backend = b
	return b
}

func (b *backend) Take(ctx context.Context, call *store.Call) error {
	if b.repeatsRefusal(call) {
		return nil
	}
	return b.decide(ctx, take, call)
}

func (b *backend) Peek(ctx context.Context, call *store.Call) error { return b.decide(ctx, peek, call) }

func (b *backend) decide(ctx context.Context, v verb, call *store.Call) error {
	if statefulLimits(call.Set) == 0 {
		b.peekCopy(call)
		return nil
	}
	return b.ask(ctx, op{verb: v, set: call.Set, amount: call.Cost, waitBudget: call.WaitBudget}, call)
}

func (b *backend) Settle(call *store.Call, delta int64, freeSlots bool) {
	if statefulLimits(call.Set) == 0 {
		return
	}
	if freeSlots {
		b.accounts.freeSlots(call)
	}
	if call.Local {
		// The account goes to Redis ahead of the request below, which is left with only the slots to state.
		b.settleLocally(call, delta, b.addressOf(call))
		delta = 0
	}
	o := op{verb: settle, set: call.Set, amount: delta, marks: chargeMarks(call, delta)}
	_ = b.ask(context.Background(), o, call) // without an answer it is settled locally, which never fails
}

func (b *backend) Adjust(call *store.Call, delta int64) {
	if statefulLimits(call.Set) == 0 {
		b.peekCopy(call)
		return
	}
	_ = b.ask(context.Background(), op{verb: adjust, set: call.Set, amount: delta}, call) // as in Settle
}

func (b *backend) Ban(call *store.Call, by *limits.Compiled) {
	if call.Local {
		b.banLocally(call, by)
		return
	}
	// Not the caller's context: hanging up must not avoid a ban.
	_ = b.ask(context.Background(), op{verb: ban, set: call.Set, banner: by}, call)
}

func (b *backend) Reset(ctx context.Context, call *store.Call) error {
	err := b.ask(ctx, op{verb: reset, set: call.Set}, call)
	if err == nil {
		b.copy.states.Reset(keyOf(call))
	}
	return err
}

func (b *backend) Stats() store.Stats {
	states := b.copy.states.Stats()
	return store.Stats{
		Keys:           max(states.Keys, int(b.accounts.count.Load())),
		Evicted:        states.Evicted + b.accounts.evicted.Load(),
		Down:           b.store.health.isDown() || b.store.closed(),
		LocalDecisions: b.localDecisions.Load(),
		Processes:      int(b.fleet.size()),
	}
}

// peekCopy answers the call from the local copy as it stands.
func (b *backend) peekCopy(call *store.Call) {
	_, call.Admitted = b.copy.states.Take(keyOf(call), call.Set, call.Cost, call.WaitBudget, memory.Peek, call.Results)
}

func (b *backend) addressOf(call *store.Call) address {
	at := b.store.locate(b.Name, call.Key)
	if call.Set.HasWarning {
		at.userKey = call.Key
	}
	return at
}

// keyOf returns what stands for the call's key in this process. No two limiters have the same.
func keyOf(call *store.Call) memory.Key { return memory.Key(call.KeyHash) }
