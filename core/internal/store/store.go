// Package store is the contract between a limiter and a store that other processes share.
package store

import (
	"context"
	"errors"

	"github.com/sluice/sluice/core/internal/limits"
)

// ErrUnavailable is core.ErrUnavailable.
var ErrUnavailable = errors.New("sluice: the store is unavailable")

// A Binding is what a store is told about a limiter.
type Binding struct {
	Name       string
	FailClosed bool
	// MaxKeys bounds the keys that the store may remember in this process, for each shape of limit.
	MaxKeys int
	// OnHealth is called, under no lock, with the cause when an outage begins and with nil when it ends.
	OnHealth func(cause error)
	// OnWarning is called, under no lock, when a charge that no caller was waiting for has crossed the
	// limit's warning, and left this result.
	OnWarning func(key string, limit *limits.Compiled, result limits.Result)
}

// A Backend is one limiter's part of a shared store. It is safe for concurrent use. Its errors are the
// context's, or wrap ErrUnavailable.
type Backend interface {
	// Take charges the call to every limit of its set or to none, and fills in its answer.
	Take(ctx context.Context, call *Call) error
	// Peek fills in the answer that Take would give, and changes nothing.
	Peek(ctx context.Context, call *Call) error
	// Settle adds delta to what an admitted call was charged. With freeSlots it gives back the call's slots.
	Settle(call *Call, delta int64, freeSlots bool)
	// Adjust adds delta to the key's use of each rate of the call's set, and then answers as Peek does.
	Adjust(call *Call, delta int64)
	// Ban starts the ban of the limit by, unless the key is banned, and then answers as Peek does. If the
	// call is Local already, the ban is this process's alone.
	Ban(call *Call, by *limits.Compiled)
	// Reset forgets the call's key's usage and bans, under whatever limits. Held slots stay held.
	Reset(ctx context.Context, call *Call) error
	// Stats returns the backend's counters.
	Stats() Stats
}

// A Call is one request to a Backend, and its answer.
type Call struct {
	Key        string
	KeyHash    uint64 // a seeded hash of Key, which stands for it in this process
	Set        *limits.Set
	Cost       int64
	WaitBudget int64 // how many nanoseconds the caller will sleep for a leaky bucket

	Admitted bool
	Local    bool            // this process decided alone, because the store did not answer
	At       int64           // the time of the decision, on the clock of whoever made it
	Results  []limits.Result // one for each limit of Set; the limiter allocates them
	Receipt  any             // whatever else the Backend needs to settle the call

	BanStarted bool
	// Settled, unless it is nil, gets from Settle the Result that a delta above 0 left in the store.
	Settled []limits.Result
}

// Stats are a Backend's part of core.Stats, which describes them.
type Stats struct {
	Keys           int
	Evicted        uint64
	Down           bool
	LocalDecisions uint64
	Processes      int
}
