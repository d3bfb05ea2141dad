package breaker

// A circuit's state and its counts of results are gobreaker's. Every call tells it the result.
//
//	          too many failures             the open time is over
//	Closed ───────────────────────► Open ─────────────────────────► HalfOpen
//	   ▲                             ▲        the probe fails         │  │
//	   │                             └────────────────────────────────┘  │
//	   └─────────────────────────────────────────────────────────────────┘
//	                          the probe succeeds
//
// This file is a gate in front of gobreaker, for what that lacks: an open time that grows and can be
// read, a way past a probe that hangs, and forcing. trip.go says when failures are too many, and
// verdict.go what a failure is.

import (
	"errors"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sony/gobreaker/v2"
)

// probePatience is the least time a probe has to itself, and the most that callers are told to wait
// for its result.
const probePatience = time.Second

// A circuit decides which calls to one upstream may go. Its times are durations since it was made.
type circuit struct {
	key      string
	splitKey circuitKey
	cfg      *Config
	born     time.Time

	lastUsed   atomic.Uint64            // the table's count of circuits made, at this one's latest use
	countsGoTo atomic.Pointer[counters] // nil until the table forgets the circuit
	inFlight   atomic.Int64
	failing    atomic.Bool // gobreaker's latest result is a failure; lets a body end without the lock
	counts     counters
	budget     retryBudget
	follower   *follower // nil without FollowLimits

	// mu guards what follows, and is held for every use of machine, whose callbacks rely on that.
	mu         sync.Mutex
	machine    *gobreaker.TwoStepCircuitBreaker[struct{}]
	generation uint32     // grows with each change of state, as gobreaker's hidden one does
	result     resultFunc // takes the results of this generation; nil until gobreaker has admitted a call in it
	rules      tripRules
	waiting    waitLists
	latency    latency

	forced      bool
	forcedState State
	openFor     time.Duration // the length of the latest opening; 0 once the circuit has closed
	openUntil   time.Duration // 0 unless the circuit is open; gobreaker is not asked before this time

	probes    uint32        // how many were ever let through
	nextProbe time.Duration // when the latest probe stops holding up other calls

	changes   []stateChange // not yet passed to OnStateChange
	notifying bool          // some goroutine is passing them
}

type stateChange struct{ from, to State }

// An admission is what a circuit needs in order to take an attempt's result.
type admission struct {
	generation uint32
	probe      uint32 // which of the circuit's probes this is, from 1; 0 for an ordinary call
}

// A resultFunc is the function through which gobreaker takes a result. It is bound to a generation,
// not to a call, so all the calls of a generation share one. It is a func(bool) before gobreaker 2.4, and
// a func(error) from then on.
type resultFunc any

var errFailed = errors.New("failed")

// report gives gobreaker a result. The lock must be held, and the circuit must not be open.
func (c *circuit) report(failed bool) {
	if c.result == nil {
		c.result, _ = c.machine.Allow() // it refuses only when open, or after it has given a probe one
	}
	switch result := c.result.(type) {
	case func(bool):
		result(!failed)
	case func(error):
		if failed {
			result(errFailed)
		} else {
			result(nil)
		}
	}
}

func newCircuit(key string, cfg *Config) *circuit {
	c := &circuit{key: key, splitKey: splitKey(key), cfg: cfg, born: time.Now()}
	if cfg.FollowLimits {
		c.follower = newFollower(cfg.MaxOpenFor)
	}
	c.restart()
	return c
}

func (c *circuit) now() time.Duration { return time.Since(c.born) }

// admit takes a request past the circuit and MaxInFlight, and starts to time its wait for an answer.
// The caller must send the attempt.
func (c *circuit) admit(req *http.Request) (*attempt, error) {
	now := c.lockAndAdvance()
	wait := c.openTimeLeft(now)
	if wait > 0 {
		c.mu.Unlock()
		return nil, &OpenError{Key: c.key, RetryAfter: wait}
	}
	defer c.mu.Unlock()
	// A probe needs no place, or the calls that hung would keep the circuit from ever closing.
	if n := c.inFlight.Load(); c.openFor == 0 && c.cfg.MaxInFlight > 0 && n >= int64(c.cfg.MaxInFlight) {
		return nil, fmt.Errorf("%w: %s has %d calls in flight", ErrBusy, c.key, n)
	}
	admitted, wait := c.ask(now)
	if wait > 0 {
		return nil, &OpenError{Key: c.key, RetryAfter: wait}
	}
	c.inFlight.Add(1)
	a := newAttempt(req, c, admitted)
	if c.latency.needsWitness(now) && c.waiting.witnesses < maxWitnesses && mayOutliveCaller(req) {
		c.makeWitness(a)
	}
	c.startWait(a, now)
	return a, nil
}

// check returns the error with which the circuit's state would refuse a call now, if any.
func (c *circuit) check() error {
	now := c.lockAndAdvance()
	defer c.mu.Unlock()
	if wait := max(c.openTimeLeft(now), c.probeWait(now)); wait > 0 {
		return &OpenError{Key: c.key, RetryAfter: wait}
	}
	return nil
}

func (c *circuit) snapshot() Circuit {
	now := c.lockAndAdvance()
	defer c.mu.Unlock()
	return Circuit{
		Key:      c.key,
		State:    c.state(),
		Forced:   c.forced,
		TimeLeft: max(c.openUntil-now, 0),
		InFlight: int(c.inFlight.Load()),
		Counts:   c.counts.addTo(Counts{}),
	}
}

func (c *circuit) force(state State) {
	c.mu.Lock()
	defer c.unlockAndNotify()
	c.noteChange(c.state(), state)
	c.forced, c.forcedState = true, state
	c.restart()
}

func (c *circuit) unforce() {
	c.mu.Lock()
	defer c.unlockAndNotify()
	if c.forced {
		c.noteChange(c.forcedState, Closed)
		c.forced = false
		c.restart()
	}
}

// lockAndAdvance takes the lock and returns the time, having made the changes that time alone brings.
// OnStateChange hears of them before a probe is chosen, so a slow or panicking one cannot strand it.
func (c *circuit) lockAndAdvance() time.Duration {
	for {
		c.mu.Lock()
		now := c.now()
		c.failHungCalls(now)
		if c.openUntil != 0 && now >= c.openUntil {
			c.machine.State() // gobreaker turns half-open when it is asked
		}
		if len(c.changes) == 0 || c.notifying {
			return now
		}
		c.unlockAndNotify()
	}
}

// unlockAndNotify releases the lock and passes the changes made under it to OnStateChange. Only one
// goroutine does so at a time, which keeps changes in order and lets OnStateChange cause more of them.
func (c *circuit) unlockAndNotify() {
	defer c.mu.Unlock()
	if c.notifying || len(c.changes) == 0 {
		return
	}
	c.notifying = true
	defer func() { c.notifying = false }()
	for len(c.changes) > 0 {
		c.notifyNext()
	}
}

// The methods from here on are called with the lock held.

func (c *circuit) notifyNext() {
	next := c.changes[0]
	c.changes = c.changes[1:]
	c.mu.Unlock()
	defer c.mu.Lock()
	c.cfg.OnStateChange(c.key, next.from, next.to)
}

func (c *circuit) noteChange(from, to State) {
	if from != to && c.cfg.OnStateChange != nil {
		c.changes = append(c.changes, stateChange{from, to})
	}
}

func (c *circuit) state() State {
	switch {
	case c.forced:
		return c.forcedState
	case c.openUntil != 0:
		return Open
	}
	return State(c.machine.State())
}

// openTimeLeft returns how long the gate keeps calls from gobreaker, which is 0 unless the circuit is open.
func (c *circuit) openTimeLeft(now time.Duration) time.Duration {
	if c.forced && c.forcedState == Open {
		return c.cfg.OpenFor
	}
	return max(c.openUntil-now, 0)
}

// probeWait returns how long a call is told to wait for the probe under way, or 0 if it need not.
func (c *circuit) probeWait(now time.Duration) time.Duration {
	return min(max(c.nextProbe-now, 0), probePatience)
}

// ask asks gobreaker to admit a call. A positive wait is a refusal.
func (c *circuit) ask(now time.Duration) (_ admission, wait time.Duration) {
	// A closed gobreaker admits every call. Not asking it saves a reading of the clock and an allocation.
	if c.forced || c.openFor == 0 {
		return admission{generation: c.generation}, 0
	}
	result, err := c.machine.Allow()
	switch {
	case err == nil:
		c.result = result
	case c.probeWait(now) > 0:
		return admission{}, c.probeWait(now)
	}
	// gobreaker admits one probe, and would wait for its result for ever. If that probe hangs or is
	// abandoned, this call joins it, and the first of them to have a result decides.
	c.probes++
	c.nextProbe = now + max(c.openFor, probePatience)
	return admission{c.generation, c.probes}, 0
}

// restart gives the circuit a new gobreaker, which is closed and has no history.
func (c *circuit) restart() {
	// gobreaker's open time is fixed, so it gets the shortest, and the gate adds the rest.
	shortest := c.cfg.OpenFor
	if c.cfg.PauseOn429 {
		shortest = minPeriod
	}
	c.machine = gobreaker.NewTwoStepCircuitBreaker[struct{}](gobreaker.Settings{
		Timeout:     shortest - 1, // it turns half-open only after this time, not at it
		ReadyToTrip: func(counts gobreaker.Counts) bool { return c.rules.shouldOpen(c.cfg, counts) },
		OnStateChange: func(_ string, from, to gobreaker.State) {
			c.noteChange(State(from), State(to))
			c.entered(State(to))
		},
	})
	c.entered(Closed)
}

// entered sets the gate for gobreaker's new state. It runs under gobreaker's lock, so must not call it.
func (c *circuit) entered(state State) {
	c.generation++
	c.rules = tripRules{}
	c.failing.Store(false)
	openUntil := c.openUntil
	c.openUntil, c.result, c.nextProbe = 0, nil, 0
	switch state {
	case Closed:
		c.openFor = 0
	case HalfOpen:
		c.nextProbe = openUntil
	case Open:
		c.stayOpenFor(c.doubled(c.openFor))
	}
}

func (c *circuit) stayOpenFor(d time.Duration) { c.openFor, c.openUntil = d, c.now()+d }

// doubled returns the open time that follows the given one. After 0, that is OpenFor.
func (c *circuit) doubled(openFor time.Duration) time.Duration {
	return min(max(2*openFor, c.cfg.OpenFor), c.cfg.MaxOpenFor)
}
