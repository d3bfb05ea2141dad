package core

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/sluice/sluice/core/internal/shed"
)

const (
	defaultShedderQueue = 10_000
	defaultShedderWait  = 10 * time.Second
)

// ErrOverloaded is a [Shedder]'s refusal.
var ErrOverloaded = shed.ErrOverloaded

// A Priority ranks requests for a [Shedder]. Under overload the lowest is refused first, and gets
// only what the higher ones leave. A value beyond the three counts as the nearest.
type Priority int

// The priorities. The zero value is PriorityNormal.
const (
	PriorityLow Priority = iota - 1
	PriorityNormal
	PriorityHigh
)

// ShedderConfig describes a [Shedder]. The zero value is the recommended one.
type ShedderConfig struct {
	// Name identifies the shedder in events and metrics: up to 128 printable ASCII characters.
	// The default is "default".
	Name string

	// Max is a ceiling on the permits held at once, in good health too. The default is none.
	Max int

	// MaxQueue is how many callers may wait for a permit. When one more comes, the oldest of the
	// lowest priority is refused. The default is 10,000.
	MaxQueue int

	// MaxWait is the longest that a caller waits: 1 ms or more. Under a lasting overload, all but
	// PriorityHigh are refused much sooner. The default is 10 seconds.
	MaxWait time.Duration

	// Observe is told of each refusal, with its Route and Key. It is called from many goroutines and
	// under no lock, and the request waits for it.
	Observe func(Event)
}

// A Shedder keeps a service answering when it is offered more than it can bear, or when what it
// depends on slows down. It sets no limit on a route that is healthy. When most of a route's requests
// run late, it finds by experiment how many can usefully be in flight, queues the rest, and refuses
// those that get no turn.
//
// It learns from the time between Acquire and Release, so hold the permit for the whole of the work.
// It is safe for concurrent use, starts no goroutine and needs no Close.
type Shedder struct {
	name    string
	observe func(Event)
	gate    *shed.Gate
}

// NewShedder returns a Shedder, or an error that names the bad field and its value.
func NewShedder(config ShedderConfig) (*Shedder, error) {
	if err := config.validate(); err != nil {
		return nil, fmt.Errorf("sluice: ShedderConfig.%w", err)
	}
	return &Shedder{
		name:    cmp.Or(config.Name, defaultName),
		observe: config.Observe,
		gate:    shed.New(config.Max, cmp.Or(config.MaxQueue, defaultShedderQueue), cmp.Or(config.MaxWait, defaultShedderWait)),
	}, nil
}

// MustNewShedder is [NewShedder], but panics on a bad config.
func MustNewShedder(config ShedderConfig) *Shedder {
	s, err := NewShedder(config)
	if err != nil {
		panic(err)
	}
	return s
}

func (c *ShedderConfig) validate() error {
	return cmp.Or(
		notNegative("Max", c.Max), notNegative("MaxQueue", c.MaxQueue),
		validateName(c.Name), validateWait("MaxWait", c.MaxWait),
	)
}

// Work describes one piece of work to a [Shedder]. The zero Work is valid.
type Work struct {
	// Route names work that is alike, such as one endpoint. Each route's health is judged apart. A Shedder
	// tells up to 4,096 routes apart, by their first 256 bytes, and treats any more as one.
	Route string
	// Key says whose work it is. Under overload a free slot goes to the key that has the fewest in flight.
	Key string
	// Priority comes before Key in deciding who is served.
	Priority Priority
}

// Acquire is [Shedder.AcquireFor] with no Route and no Key, for work that is all alike.
func (s *Shedder) Acquire(ctx context.Context, priority Priority) (Permit, error) {
	return s.AcquireFor(ctx, Work{Priority: priority})
}

// AcquireFor returns a Permit, which the caller must release when the work ends. It may wait, up to
// MaxWait. The error is [ErrOverloaded], or the context's if that ends first.
//
// Pass the context that ends when the client gives up: Release looks at it to learn whether the
// answer was still of use. Call [Permit.Fail] first if the work failed. For work that goes on without
// weighing on the server, such as a stream, call [Permit.ReleaseSlots].
func (s *Shedder) AcquireFor(ctx context.Context, work Work) (Permit, error) {
	rank := int(min(max(work.Priority, PriorityLow), PriorityHigh) - PriorityLow)
	slot, err := s.gate.Acquire(ctx, work.Route, work.Key, rank)
	if err == ErrOverloaded && s.observe != nil { //nolint:errorlint // the gate never wraps it
		s.observe(Event{Kind: Refused, Name: s.name, Context: ctx, Route: work.Route, Key: work.Key, Err: err})
	}
	return Permit{slot: slot}, err
}

// Fail tells a [Shedder] that the work did not succeed, as when it ran into a timeout of its own. Slow
// failures are evidence of overload, and quick ones are not. Call it before Release. It does nothing to
// a Limiter's permit.
func (p *Permit) Fail() {
	if p.slot != nil {
		p.slot.Fail()
	}
}

// Decline tells a [Shedder] that the request was turned down as invalid, as with a status from 400 to 499.
// If that was quick it is left out of the route's latency, so that such requests cannot hide an overload.
// Call it before Release. It does nothing to a Limiter's permit.
func (p *Permit) Decline() {
	if p.slot != nil {
		p.slot.Decline()
	}
}

// Pause tells a [Shedder] that the work is waiting for its client, as for a slow upload, and so is no
// burden and no sign of overload. If the wait is more than brief, the permit counts only against
// ShedderConfig.Max until Resume.
// Neither does anything to a Limiter's permit.
func (p *Permit) Pause() {
	if p.slot != nil {
		p.slot.Pause()
	}
}

// Resume ends a Pause, at once, and times the work afresh from here.
func (p *Permit) Resume() {
	if p.slot != nil {
		p.slot.Resume()
	}
}

// Name returns the shedder's name.
func (s *Shedder) Name() string { return s.name }
