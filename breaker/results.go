package breaker

import "time"

// This file passes verdicts to gobreaker.

// A provisional success is one that was granted on good headers, with what is needed to take it back
// if the body breaks off. Waiting for the body instead would leave a long stream out of the ratio, and
// hold the circuit half-open for as long as it ran.
type provisional struct {
	tick  int64     // where it stands in the ratio's window; 0 for a probe
	ended *recovery // nil for the usual success, which follows another
}

// A recovery is what a success put an end to: a streak of failures or, for a probe, an opening.
type recovery struct {
	streak    int
	openFor   time.Duration
	successes uint64 // the circuit's Counts.Successes at the time
}

// succeedInTime ends an attempt's wait with good headers and, unless they came too late, reports its
// success. Doing both at once saves the usual call a turn at the lock.
func (c *circuit) succeedInTime(a *attempt, now time.Duration) bool {
	c.mu.Lock()
	defer c.unlockAndNotify()
	c.stopWait(a, now, goodAnswer)
	if a.wait.timedOut || a.wait.countedAsHung || a.wasSlow(now) {
		return false
	}
	a.verdict, a.judged = success, true
	c.grantSuccess(a, now)
	return true
}

// succeed reports any other attempt that is no failure.
func (c *circuit) succeed(a *attempt, now time.Duration) {
	c.mu.Lock()
	defer c.unlockAndNotify()
	c.grantSuccess(a, now)
}

// confirm reports a body that ended well, which ends any streak that began after its headers.
func (c *circuit) confirm(a *attempt) {
	c.count(successes)
	if !c.failing.Load() {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.isCurrent(a.generation) {
		c.rules.turnTo(c.now(), c).voided++ // the ratio has counted this call already
		c.reportSuccess()
	}
}

// takeBack reports a body that broke off or stalled. Unless some call has ended well since its
// headers, the circuit goes on as if those had been bad too.
func (c *circuit) takeBack(a *attempt, v verdict) {
	c.count(failures)
	c.mu.Lock()
	defer c.unlockAndNotify()
	if !c.isCurrent(a.generation) {
		return
	}
	var streak int
	if ended := a.success.ended; ended != nil && ended.successes == c.counts[successes].Load() {
		if a.probe != 0 {
			c.openNow(c.doubled(ended.openFor))
			return
		}
		streak = ended.streak
	}
	if a.success.tick != 0 {
		c.rules.void(a.success.tick)
	}
	c.reportFailure(v, a.wait.since, streak)
}

// fail reports an attempt that got no good headers.
func (c *circuit) fail(a *attempt, v verdict) {
	c.count(failures)
	c.mu.Lock()
	defer c.unlockAndNotify()
	if c.isCurrent(a.generation) {
		c.reportFailure(v, a.wait.since, 0)
	}
}

// abandon reports an attempt that says nothing of the upstream, of which gobreaker need not hear. If
// it was the probe, the next call is.
func (c *circuit) abandon(a *attempt) {
	if a.probe == 0 {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.isCurrent(a.generation) && a.probe == c.probes {
		c.nextProbe = a.wait.since
	}
}

// pause opens the circuit for d at the upstream's request, or keeps it open that long.
func (c *circuit) pause(d time.Duration) {
	c.mu.Lock()
	defer c.unlockAndNotify()
	switch {
	case c.forced:
	case c.openUntil == 0:
		c.openNow(d)
	default:
		c.openUntil = max(c.openUntil, c.now()+d)
	}
}

// The methods from here on are called with the lock held.

// isCurrent reports whether a result from the given generation still bears on the circuit's state.
func (c *circuit) isCurrent(generation uint32) bool { return generation == c.generation && !c.forced }

// grantSuccess reports a provisional success. Either confirm or takeBack follows when the body ends.
func (c *circuit) grantSuccess(a *attempt, now time.Duration) {
	if !c.isCurrent(a.generation) {
		return
	}
	if a.probe == 0 {
		a.success.tick = c.rules.turnTo(now, c).tick
	}
	if a.probe != 0 || c.failing.Load() {
		a.success.ended = &recovery{max(c.rules.streak(c.machine.Counts()), 0), c.openFor, c.counts[successes].Load()}
	}
	c.reportSuccess()
	a.generation = c.generation // a probe's body belongs to the closed state that the probe began
}

func (c *circuit) reportSuccess() {
	if c.failing.Load() {
		c.failing.Store(false)
		c.rules.streakOffset = 0
	}
	c.report(false)
}

// reportFailure reports the failure of a call that was sent at the given time. If the call's headers
// ended a streak, earlier is that streak's length, and the streak is resumed.
func (c *circuit) reportFailure(v verdict, sent time.Duration, earlier int) {
	now := c.now()
	mark := c.rules.turnTo(now, c)
	if v == lost {
		c.rules.noteLoss(sent, now, mark)
	}
	c.rules.streakOffset += earlier
	c.failing.Store(true)
	c.report(true)
}

// openNow makes gobreaker open, whatever its counts, and keeps the circuit open for d.
func (c *circuit) openNow(d time.Duration) {
	c.rules.mustOpen = true
	c.report(true)
	c.stayOpenFor(d)
}
