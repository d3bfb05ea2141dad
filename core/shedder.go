package core

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/sluice/sluice/core/internal/shed"
)

const (
	defaultShedderQueue = 1000
	defaultShedderWait  = 500 * time.Millisecond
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
	// lowest priority is refused. The default is 1,000.
	MaxQueue int

	// MaxWait is the longest that a caller waits. Under lasting overload all but PriorityHigh are
	// refused sooner. The default is 500 milliseconds.
	MaxWait time.Duration

	// Observe is told of each refusal. It is called from many goroutines and under no lock, and the
	// request waits for it.
	Observe func(Event)
}

// A Shedder keeps a service answering when it is offered more than it can bear, or when what it
// depends on slows down. It sets no limit while the service is healthy. When most requests run late
// it finds, by experiment, how many can usefully be in flight, queues the rest briefly and refuses
// those that get no turn.
//
// It learns from the time between Acquire and Release, so hold the permit for the whole of the work,
// and give work with a bottleneck of its own a Shedder of its own. It is safe for concurrent use,
// starts no goroutine and needs no Close.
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

// Acquire returns a Permit, which the caller must release when the work ends. It may wait, up to
// MaxWait. The error is [ErrOverloaded], or the context's if that ends first.
//
// Pass the context that ends when the client gives up: Release looks at it to learn whether the
// answer was still of use. For work that goes on without weighing on the server, such as a stream,
// call [Permit.ReleaseSlots].
func (s *Shedder) Acquire(ctx context.Context, priority Priority) (Permit, error) {
	rank := int(min(max(priority, PriorityLow), PriorityHigh) - PriorityLow)
	slot, err := s.gate.Acquire(ctx, rank)
	if err == ErrOverloaded && s.observe != nil { //nolint:errorlint // the gate never wraps it
		s.observe(Event{Kind: Refused, Name: s.name, Err: err})
	}
	return Permit{slot: slot}, err
}

// Pause tells a [Shedder] that the work is waiting for its client, as for a slow upload, and so is no
// burden and no sign of overload. Until Resume the permit counts only against ShedderConfig.Max.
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

// ShedderStats are a shedder's state, and its counters since it was made.
type ShedderStats struct {
	// Limit is how many requests may be in flight now, at most Max. It is 0 while there is no limit,
	// which is the state of a healthy service.
	Limit int
	// InFlight counts the permits held. It can pass Limit: just after that has fallen, and because
	// requests that last far longer than the rest stop counting against it.
	InFlight int
	// Queued counts the callers that are waiting.
	Queued int
	// Admitted and Refused count decisions, and Abandoned the callers whose context ended in the queue.
	Admitted, Refused, Abandoned uint64
}

// Stats returns the state and the counters, all as of one moment.
func (s *Shedder) Stats() ShedderStats {
	var st ShedderStats
	st.Limit, st.InFlight, st.Queued, st.Admitted, st.Refused, st.Abandoned = s.gate.Stats()
	return st
}
