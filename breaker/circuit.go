package breaker

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sony/gobreaker/v2"
)

// probePatience is the least time a probe has to itself, and the most that callers are told to wait
// for its result.
const probePatience = time.Second

// A circuit decides which calls to one upstream may go. This file holds its states and admission, and
// verdict.go what results do to it.
//
// gobreaker counts failures in a row and moves between the states. It is told of a call only once the
// result is known, so a result counts however long it took, and of a success only if that ends a
// streak or a probe, so calls to a healthy upstream take no lock. The ratio's window and the time of
// the next probe are kept here: gobreaker's window would make a streak fade, and its open time is
// fixed and hidden.
type circuit struct {
	key  string
	cfg  *Config
	born time.Time // tick 0

	closedGeneration atomic.Uint64            // generation while the circuit is closed, and otherwise 0
	failing          atomic.Bool              // gobreaker has a streak of failures
	lastUsed         atomic.Uint64            // on the table's clock
	heir             atomic.Pointer[counters] // takes the counts once the circuit is forgotten

	recentFailures, recentSuccesses window
	inFlight                        atomic.Int64
	counts                          counters
	budget                          retryBudget

	mu         sync.Mutex
	machine    *gobreaker.CircuitBreaker[struct{}]
	state      State
	forced     bool
	generation uint64        // grows with every change of state; results from an earlier one decide nothing
	openFor    time.Duration // of the latest opening
	mustOpen   bool          // open on the failure now being reported, whatever the counts
	nextProbe  time.Time
	probes     uint64   // ever let through
	changes    []change // not yet told to OnStateChange
	telling    bool     // some goroutine is telling them
}

type change struct{ from, to State }

// A ticket is the leave for one attempt. Its holder calls release once.
type ticket struct {
	generation uint64
	probe      uint64 // which of the circuit's probes this is, from 1; 0 for an ordinary call
}

func newCircuit(key string, cfg *Config) *circuit {
	c := &circuit{key: key, cfg: cfg, born: time.Now()}
	c.restart(Closed)
	return c
}

// admit returns a ticket, or the reason for refusing one.
func (c *circuit) admit() (ticket, error) {
	generation := c.closedGeneration.Load()
	if generation != 0 {
		return ticket{generation: generation}, c.occupy()
	}
	c.lockAndAdvance()
	defer c.mu.Unlock()
	if err := c.refusal(); err != nil {
		return ticket{}, err
	}
	if err := c.occupy(); err != nil {
		return ticket{}, err
	}
	if c.state == Closed {
		return ticket{generation: c.generation}, nil
	}
	// A probe that hangs holds up the next for only so long, and the first to answer decides.
	c.nextProbe = time.Now().Add(max(c.openFor, probePatience))
	c.probes++
	return ticket{c.generation, c.probes}, nil
}

// check returns the error with which the circuit's state would refuse a call now, if any.
func (c *circuit) check() error {
	if c.isClosed() {
		return nil
	}
	c.lockAndAdvance()
	defer c.mu.Unlock()
	return c.refusal()
}

func (c *circuit) isClosed() bool { return c.closedGeneration.Load() != 0 }

// occupy takes one of MaxInFlight's places.
func (c *circuit) occupy() error {
	for {
		n := c.inFlight.Load()
		if c.cfg.MaxInFlight > 0 && n >= int64(c.cfg.MaxInFlight) {
			return fmt.Errorf("%w: %s has %d calls in flight", ErrBusy, c.key, n)
		}
		if c.inFlight.CompareAndSwap(n, n+1) {
			return nil
		}
	}
}

func (c *circuit) release() { c.inFlight.Add(-1) }

func (c *circuit) snapshot() Circuit {
	c.lockAndAdvance()
	defer c.mu.Unlock()
	s := Circuit{
		Key:      c.key,
		State:    c.state,
		Forced:   c.forced,
		InFlight: int(c.inFlight.Load()),
		Counts:   c.counts.addTo(Counts{}),
	}
	if c.state == Open && !c.forced {
		s.TimeLeft = c.timeLeft()
	}
	return s
}

func (c *circuit) force(state State) {
	c.mu.Lock()
	defer c.unlockAndTell()
	c.forced = true
	c.restart(state)
}

func (c *circuit) unforce() {
	c.mu.Lock()
	defer c.unlockAndTell()
	if c.forced {
		c.forced = false
		c.restart(Closed)
	}
}

// lockAndAdvance takes the lock, having made the circuit half-open if its open time is over.
// OnStateChange hears of that before a probe is chosen, so a slow or panicking one cannot strand it.
func (c *circuit) lockAndAdvance() {
	c.mu.Lock()
	if c.state == Open && !c.forced && time.Until(c.nextProbe) <= 0 {
		c.machine.State() // gobreaker moves when it is asked
		c.unlockAndTell()
		c.mu.Lock()
	}
}

// unlockAndTell releases the lock and passes the changes made under it to OnStateChange. Only one
// goroutine tells at a time, which keeps changes in order and lets OnStateChange cause more of them.
func (c *circuit) unlockAndTell() {
	defer c.mu.Unlock()
	if c.telling || len(c.changes) == 0 {
		return
	}
	c.telling = true
	defer func() { c.telling = false }()
	for len(c.changes) > 0 {
		c.tellNext()
	}
}

// The methods from here on are called with the lock held.

func (c *circuit) tellNext() {
	next := c.changes[0]
	c.changes = c.changes[1:]
	c.mu.Unlock()
	defer c.mu.Lock()
	c.cfg.OnStateChange(c.key, next.from, next.to)
}

func (c *circuit) refusal() error {
	var wait time.Duration
	switch {
	case c.state == Closed:
	case c.forced:
		wait = c.cfg.OpenFor
	case c.state == Open:
		wait = c.timeLeft()
	default:
		wait = min(time.Until(c.nextProbe), probePatience)
	}
	if wait <= 0 {
		return nil
	}
	return &OpenError{Key: c.key, RetryAfter: wait}
}

// timeLeft is positive even if the open time has run out since the circuit was advanced.
func (c *circuit) timeLeft() time.Duration { return max(time.Until(c.nextProbe), 1) }

// restart puts the circuit in a state, with no history.
func (c *circuit) restart(state State) {
	c.machine = gobreaker.NewCircuitBreaker[struct{}](gobreaker.Settings{
		Timeout:       time.Nanosecond, // it is not asked again before nextProbe
		ReadyToTrip:   c.shouldOpen,
		OnStateChange: func(_ string, _, to gobreaker.State) { c.enter(State(to)) },
	})
	c.enter(state)
}

func (c *circuit) enter(state State) {
	if state != c.state && c.cfg.OnStateChange != nil {
		c.changes = append(c.changes, change{c.state, state})
	}
	c.state = state
	c.generation++
	c.failing.Store(false)
	c.recentFailures.clear()
	c.recentSuccesses.clear()
	if state == Closed {
		c.closedGeneration.Store(c.generation)
	} else {
		c.closedGeneration.Store(0)
	}
}
