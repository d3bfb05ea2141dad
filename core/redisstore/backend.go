package redisstore

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/sluice/sluice/core/internal/limits"
	"github.com/sluice/sluice/core/internal/memory"
	"github.com/sluice/sluice/core/internal/store"
)

const (
	// recheckAfter is how long a refusal by Redis lets the local copy refuse without asking. Others can
	// only have used more since, unless they reset or refunded, which shows this much later.
	recheckAfter = 250 * time.Millisecond
	maxRefusals  = 200_000
	holderLen    = 13 // 65 random bits
)

// refusalSet remembers a refusal: a window that is used up for recheckAfter.
var refusalSet = limits.NewSet(limits.Compile(limits.New(limits.Fixed, 1, recheckAfter), ""))

// A backend is one limiter's side of the Store.
type backend struct {
	store.Binding
	store    *Store
	holder   string        // names this limiter's leases
	copy     *memory.Table // the states that Redis last returned, to go on from in an outage
	refusals *memory.Table // what Redis has refused lately
	leases   leases
}

func newBackend(s *Store, binding store.Binding) *backend {
	l := &backend{Binding: binding, store: s, holder: rand.Text()[:holderLen], copy: memory.New(binding.MaxKeys), refusals: memory.New(maxRefusals)}
	l.leases.backend = l
	return l
}

func (l *backend) Take(ctx context.Context, call *store.Call) error {
	if l.knownRefused(call) {
		return nil
	}
	return l.decide(ctx, take, call)
}

func (l *backend) Peek(ctx context.Context, call *store.Call) error {
	return l.decide(ctx, look, call)
}

func (l *backend) knownRefused(call *store.Call) bool {
	var result [1]limits.Result
	return l.refusals.Refuses(shapedKey(call), refusalSet, 1, 0, result[:]) && l.copyRefuses(call)
}

func (l *backend) copyRefuses(call *store.Call) bool {
	return l.copy.Refuses(memory.Key(call.KeyHash), call.Set, call.Cost, call.WaitBudget, call.Results)
}

// shapedKey stands for the call's key together with the shapes of its limits.
func shapedKey(call *store.Call) memory.Key {
	key := memory.Key(call.KeyHash)
	for _, lim := range call.Set.Limits {
		key ^= memory.Key(lim.Salt)
	}
	return key
}

func (l *backend) decide(ctx context.Context, v verb, call *store.Call) error {
	if width(call.Set) == 0 {
		l.decideAlone(v, call)
		return nil
	}
	return l.ask(ctx, op{verb: v, set: call.Set, amount: call.Cost, waitBudget: call.WaitBudget, holder: l.holder}, call)
}

func (l *backend) decideAlone(v verb, call *store.Call) {
	mode := memory.Charge
	if v == look {
		mode = memory.Peek
	}
	call.At, call.Admitted = l.copy.Take(memory.Key(call.KeyHash), call.Set, call.Cost, call.WaitBudget, mode, call.Results)
}

// withoutRedis gives the outcome of an op that Redis has not answered. If sent, it may yet act on it.
func (l *backend) withoutRedis(o *op, call *store.Call, cause error, sent bool) (err error) {
	switch {
	case o.verb == settle:
		l.settleAlone(call, o.amount, false)
		l.leases.drop(call, false)
	case o.verb == take && errors.Is(cause, errBacklog) && l.copyRefuses(call):
	case o.verb == reset || l.FailClosed || errors.Is(cause, errBacklog):
		err = unavailable(cause)
	default:
		l.decideAlone(o.verb, call)
		call.Local = true
	}
	if o.verb == take && (sent || call.Admitted) {
		l.leases.add(call, sent)
	}
	return err
}

// unavailable keeps the cause as text only, so that a failure of Redis is never taken for the error of
// the caller's own context.
func unavailable(cause error) error { return fmt.Errorf("%w: %s", store.ErrUnavailable, cause.Error()) }

func (l *backend) Settle(call *store.Call, delta int64, free bool) {
	if free {
		l.settleAlone(call, 0, true)
	}
	if _, shared := call.Receipt.(copiedAt); !shared && delta < 0 { // it was admitted from the copy
		l.settleAlone(call, delta, false)
		if owed, ok := call.Receipt.(*request); ok {
			owed.refundDebt(delta)
		}
		delta = 0
	}
	if width(call.Set) > 0 && (delta != 0 || free) {
		_ = l.ask(context.Background(), op{verb: settle, set: call.Set, amount: delta, holder: l.holder}, call) // never fails
	}
}

func (l *backend) settleAlone(call *store.Call, delta int64, free bool) {
	at, shared := call.Receipt.(copiedAt)
	if !shared {
		at = copiedAt(call.At)
	}
	l.copy.Settle(memory.Key(call.KeyHash), call.Set, int64(at), call.Results, delta, free)
}

// unattended returns a request that settles the call, and that nobody waits for.
func (l *backend) unattended(call *store.Call, to address, delta int64) *request {
	o := op{verb: settle, set: call.Set, amount: delta, holder: l.holder}
	return &request{op: o, address: to, backend: l, call: call, stage: gone}
}

func (l *backend) Reset(ctx context.Context, call *store.Call) error {
	set := call.Set
	if width(set) == 0 {
		return nil
	}
	err := l.ask(ctx, op{verb: reset, set: set}, call)
	if err == nil {
		l.copy.Reset(memory.Key(call.KeyHash), set)
	}
	return err
}

func (l *backend) Stats() store.Stats {
	table := l.copy.Stats()
	return store.Stats{Keys: table.Keys, Evicted: table.Evicted, Down: l.store.down()}
}
