package breaker

import (
	"errors"
	"time"

	"github.com/sony/gobreaker/v2"
)

// windowBuckets is how many steps the failure ratio's window rolls in.
const windowBuckets = 10

// What gobreaker is told, beside nil for a success.
var (
	errFailed = errors.New("failed")
	// A retraction takes back a success. gobreaker tallies it in its window as an exclusion.
	errRetracted = errors.New("retracted")
)

func isRetraction(err error) bool { return errors.Is(err, errRetracted) }

// A credit is a success granted on good headers, with what is needed to take it back if the body
// breaks off. Waiting for the body instead would leave a long stream out of the ratio, and hold the
// circuit half-open for as long as it ran.
type credit struct {
	generation uint64 // 0 if the success came too late to decide anything
	streak     int64  // the failures in a row that it ended
	successes  uint64 // the circuit's count at the time
	wasProbe   bool
}

// succeed reports good headers. Either confirm or retract follows when the body ends.
func (c *circuit) succeed(t ticket) credit {
	c.mu.Lock()
	defer c.unlockAndTell()
	if !c.heeds(t.generation) {
		return credit{}
	}
	streak := c.endStreak()
	c.report(nil)
	return credit{c.generation, streak, c.counts[successes].Load(), t.probe != 0}
}

// confirm reports a body that ended well.
func (c *circuit) confirm() {
	c.count(successes)
	c.endStreak()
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
	if c.counts[successes].Load() == cr.successes {
		if cr.wasProbe {
			c.open(c.doubledOpenFor())
			return
		}
		c.streak.Add(cr.streak)
	}
	c.report(errRetracted)
	c.reportFailure(c.cfg.OpenFor)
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
		c.reportFailure(c.cfg.OpenFor)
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

// endStreak returns the streak that it ends. It writes only if there is one, which keeps the cores
// that call a healthy upstream from fighting over the cache line.
func (c *circuit) endStreak() int64 {
	if c.streak.Load() == 0 {
		return 0
	}
	return c.streak.Swap(0)
}

// The methods from here on are called with the lock held.

func (c *circuit) heeds(generation uint64) bool { return generation == c.generation && !c.forced }

func (c *circuit) doubledOpenFor() time.Duration {
	return min(max(2*c.openFor, c.cfg.OpenFor), c.cfg.MaxOpenFor)
}

func (c *circuit) open(d time.Duration) {
	c.mustOpen = true
	c.reportFailure(d)
	c.mustOpen = false
}

// reportFailure adds a failure. If that opens the circuit, it does so for openFor.
func (c *circuit) reportFailure(openFor time.Duration) {
	c.streak.Add(1)
	c.report(errFailed)
	if c.state == Open {
		c.openFor, c.nextProbe = openFor, time.Now().Add(openFor)
	}
}

func (c *circuit) report(result error) {
	// Execute only hands result back: it is never called while open, so it cannot refuse.
	_, _ = c.machine.Execute(func() (struct{}, error) { return struct{}{}, result })
}

// shouldOpen holds the trip rules. gobreaker asks it after each failure of a closed circuit.
func (c *circuit) shouldOpen(window gobreaker.Counts) bool {
	if c.mustOpen || c.cfg.Failures != Off && c.streak.Load() >= int64(c.cfg.Failures) {
		return true
	}
	failed := float64(window.TotalFailures)
	calls := failed + max(0, float64(window.TotalSuccesses)-float64(window.TotalExclusions))
	return c.cfg.FailureRatio != Off && calls >= float64(c.cfg.MinRequests) && failed/calls >= c.cfg.FailureRatio
}
