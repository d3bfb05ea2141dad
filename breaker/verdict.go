package breaker

import (
	"errors"
	"time"

	"github.com/sony/gobreaker/v2"
)

// errFailed is how gobreaker is told of a failure.
var errFailed = errors.New("failed")

// A credit is a success granted on good headers, with what is needed to take it back if the body
// breaks off. Waiting for the body instead would leave a long stream out of the ratio, and hold the
// circuit half-open for as long as it ran.
type credit struct {
	generation uint64 // 0 if the success came too late to decide anything
	successes  uint64 // the circuit's count at the time
	at         tick
	streak     uint32 // the failures in a row that it ended
	wasProbe   bool
}

// succeed reports good headers. Either confirm or retract follows when the body ends.
func (c *circuit) succeed(t ticket) credit {
	cr := credit{successes: c.counts[successes].Load(), at: c.now(), wasProbe: t.probe != 0}
	switch {
	case cr.wasProbe || c.failing.Load():
		cr.streak, cr.generation = c.endStreak(t.generation)
	case t.generation == c.closedGeneration.Load():
		cr.generation = t.generation
	}
	if cr.generation != 0 && !cr.wasProbe {
		c.recentSuccesses.add(cr.at)
	}
	return cr
}

// confirm reports a body that ended well.
func (c *circuit) confirm(cr credit) {
	c.count(successes)
	if c.failing.Load() {
		c.endStreak(cr.generation)
	}
}

// endStreak tells gobreaker of a success from the given generation. It returns the failures in a row
// that this ended and the generation that follows, or zeros if it came too late.
func (c *circuit) endStreak(generation uint64) (uint32, uint64) {
	c.mu.Lock()
	defer c.unlockAndTell()
	if !c.heeds(generation) {
		return 0, 0
	}
	streak := c.machine.Counts().ConsecutiveFailures
	c.report(nil)
	return streak, c.generation
}

// retract reports a body that broke off. Unless some call has ended well in between, the circuit goes
// on as if the headers had been bad too.
func (c *circuit) retract(cr credit) {
	c.count(failures)
	c.mu.Lock()
	defer c.unlockAndTell()
	if !c.heeds(cr.generation) {
		return
	}
	if c.counts[successes].Load() != cr.successes {
		cr.streak = 0
	} else if cr.wasProbe {
		c.open(c.doubledOpenFor())
		return
	}
	if !cr.wasProbe {
		c.recentSuccesses.remove(cr.at)
	}
	c.recentFailures.add(c.now())
	c.reportFailures(1+min(int(cr.streak), max(c.cfg.Failures, 0)), c.cfg.OpenFor)
}

// fail reports a failure.
func (c *circuit) fail(t ticket) {
	c.count(failures)
	c.mu.Lock()
	defer c.unlockAndTell()
	switch {
	case !c.heeds(t.generation):
	case t.probe != 0:
		c.open(c.doubledOpenFor())
	default:
		c.recentFailures.add(c.now())
		c.reportFailures(1, c.cfg.OpenFor)
	}
}

// pause opens the circuit for d at the upstream's request, or keeps it open that long.
func (c *circuit) pause(d time.Duration) {
	c.mu.Lock()
	defer c.unlockAndTell()
	switch {
	case c.forced:
	case c.state != Open:
		c.open(d)
	case time.Until(c.nextProbe) < d:
		c.nextProbe = time.Now().Add(d)
	}
}

// abandon reports a call that says nothing of the upstream. If it was the probe, the next call is.
func (c *circuit) abandon(t ticket) {
	if t.probe == 0 {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.heeds(t.generation) && t.probe == c.probes {
		c.nextProbe = time.Now()
	}
}

func (c *circuit) now() tick { return tick(time.Since(c.born) / (c.cfg.Window / windowSlots)) }

// The methods from here on are called with the lock held.

func (c *circuit) heeds(generation uint64) bool { return generation == c.generation && !c.forced }

func (c *circuit) doubledOpenFor() time.Duration {
	return min(max(2*c.openFor, c.cfg.OpenFor), c.cfg.MaxOpenFor)
}

func (c *circuit) open(d time.Duration) {
	c.mustOpen = true
	c.reportFailures(1, d)
	c.mustOpen = false
}

// reportFailures adds n failures to the streak. If that opens the circuit, it does so for openFor.
func (c *circuit) reportFailures(n int, openFor time.Duration) {
	for range n {
		c.report(errFailed)
		if c.state == Open {
			c.openFor, c.nextProbe = openFor, time.Now().Add(openFor)
			return
		}
	}
}

func (c *circuit) report(result error) {
	c.failing.Store(result != nil)
	// Execute only hands result back: it is never called while open, so it cannot refuse.
	_, _ = c.machine.Execute(func() (struct{}, error) { return struct{}{}, result })
}

// shouldOpen holds the trip rules. gobreaker asks it after each failure of a closed circuit.
func (c *circuit) shouldOpen(counts gobreaker.Counts) bool {
	if c.mustOpen || c.cfg.Failures != Off && int(counts.ConsecutiveFailures) >= c.cfg.Failures {
		return true
	}
	now := c.now()
	failed := c.recentFailures.sum(now)
	calls := failed + c.recentSuccesses.sum(now)
	return c.cfg.FailureRatio != Off && calls >= c.cfg.MinRequests &&
		float64(failed)/float64(calls) >= c.cfg.FailureRatio
}
