// Package store is the contract between a limiter and a store that other processes share.
package store

import (
	"context"
	"errors"

	"github.com/sluice/sluice/core/internal/limits"
	"github.com/sluice/sluice/core/internal/memory"
)

// ErrUnavailable is core.ErrUnavailable.
var ErrUnavailable = errors.New("sluice: the store is unavailable")

// A Binding is what a store is told about a limiter.
type Binding struct {
	Name       string
	FailClosed bool
	// Local is the limiter's own table, for a copy of the state to go on from in an outage.
	Local *memory.Table
	// OnHealth is called, under no lock, with the cause when an outage begins and with nil when it ends.
	OnHealth func(cause error)
}

// A Backend is one limiter's part of a shared store. It is safe for concurrent use. Its methods mean
// what those of memory.Table do. Their errors are the context's, or wrap ErrUnavailable.
type Backend interface {
	// Take decides the call and fills in its answer.
	Take(ctx context.Context, call *Call) error
	// Peek fills in the answer that Take would give, and changes nothing.
	Peek(ctx context.Context, call *Call) error
	// Settle adds delta to what an admitted call was charged. With freeSlots it gives back the call's slots.
	Settle(call *Call, delta int64, freeSlots bool)
	// Reset forgets the key's use of the set's limits. Held slots stay held.
	Reset(ctx context.Context, key string, set *limits.Set) error
	// Down reports whether the store is in an outage.
	Down() bool
}

// A Call is one request to a Backend, and its answer.
type Call struct {
	Key        string
	LocalKey   memory.Key // Key in Binding.Local
	Set        *limits.Set
	Cost       int64
	WaitBudget int64 // how many nanoseconds the caller will sleep for a leaky bucket

	Admitted bool
	At       int64           // the time of the decision, on the clock of whoever made it
	Results  []limits.Result // one for each limit of Set; the limiter allocates them
	Receipt  any             // whatever else the Backend needs to settle the call
}
