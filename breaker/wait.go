package breaker

import "time"

// A wait is an attempt's wait for the response headers, less the time that goes to an upload. The
// circuit's lock guards it until endWait, after which it does not change.
type wait struct {
	since      time.Duration // when the attempt was sent, or its upload last made progress
	prev, next *attempt      // its neighbours in a waitList
	listed     bool
	timed      bool // Config.Timeout applies
	witness    bool // it goes on after its caller has given up

	over          bool
	timedOut      bool
	countedAsHung bool // it was counted as a failure while it still waited
	uploading     bool // the transport is waiting for the caller's body
}

// A waitList holds attempts that wait for the upstream, oldest first. The links are in the attempts,
// so it allocates nothing.
type waitList struct {
	first, last *attempt
	lastHung    *attempt // it and all before it have been counted as hung; may be nil
}

// firstUncounted returns the oldest attempt that has not been counted as hung, or nil.
func (l *waitList) firstUncounted() *attempt {
	if l.lastHung != nil {
		return l.lastHung.wait.next
	}
	return l.first
}

// waitLists are a circuit's waiting attempts. All that have a timeout have the same one, so they run
// out in order and one timer serves them, which saves each call a timer of its own.
type waitLists struct {
	timed, untimed waitList
	count          int
	witnesses      int
	timer          *time.Timer // set for the oldest timed attempt, or for one that has ended; may be nil
}

func (l *waitLists) of(a *attempt) *waitList {
	if a.wait.timed {
		return &l.timed
	}
	return &l.untimed
}

func (l *waitLists) add(a *attempt) {
	l.count++
	list := l.of(a)
	a.wait.prev, a.wait.listed = list.last, true
	if list.last == nil {
		list.first = a
	} else {
		list.last.wait.next = a
	}
	list.last = a
}

func (l *waitLists) remove(a *attempt) {
	if !a.wait.listed {
		return
	}
	l.count--
	list, prev, next := l.of(a), a.wait.prev, a.wait.next
	if list.lastHung == a {
		list.lastHung = prev
	}
	if prev == nil {
		list.first = next
	} else {
		prev.wait.next = next
	}
	if next == nil {
		list.last = prev
	} else {
		next.wait.prev = prev
	}
	a.wait.prev, a.wait.next, a.wait.listed = nil, nil, false
}

// longest returns the longest wait so far. A call that has outlasted the default timeout is left out,
// since it may never end.
func (l *waitLists) longest(now time.Duration) (longest time.Duration) {
	for _, a := range [...]*attempt{l.timed.first, l.untimed.first} {
		if a != nil && now-a.wait.since < defaultTimeout {
			longest = max(longest, now-a.wait.since)
		}
	}
	return longest
}

// startWait starts an attempt's clock, or starts it anew. The lock must be held.
func (c *circuit) startWait(a *attempt, now time.Duration) {
	a.wait.since = now
	c.waiting.add(a)
	if a.wait.timed && c.waiting.timer == nil {
		c.waiting.timer = time.AfterFunc(c.cfg.timeout(), c.expireWaits)
	}
}

// expireWaits cuts off the attempts whose timeout has passed, and sets the timer for the next.
func (c *circuit) expireWaits() {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := c.now()
	for a := c.waiting.timed.first; a != nil; a = c.waiting.timed.first {
		if left := a.wait.since + c.cfg.timeout() - now; left > 0 {
			c.waiting.timer = time.AfterFunc(left, c.expireWaits)
			return
		}
		c.waiting.remove(a)
		a.wait.timedOut = true
		a.cancel()
	}
	c.waiting.timer = nil
}

// stopIdleTimer stops the timer if no attempt needs it. It is for a circuit that the table has
// forgotten, which the timer would keep in memory. The lock must be held.
func (c *circuit) stopIdleTimer() {
	if c.waiting.timed.first == nil && c.waiting.timer != nil && c.waiting.timer.Stop() {
		c.waiting.timer = nil
	}
}

// failHungCalls counts as failures the calls that have waited very long while the upstream answered
// nobody. They go on, but the circuit cannot wait an hour for a deadline before it learns from them.
// A Timeout that the user has set says how long is too long, and takes the place of this rule. The
// lock must be held.
func (c *circuit) failHungCalls(now time.Duration) {
	if c.cfg.Timeout != 0 || c.waiting.count == 0 {
		return
	}
	limit := c.latency.hungAfter(c.waiting.count)
	for _, list := range [...]*waitList{&c.waiting.timed, &c.waiting.untimed} {
		for a := list.firstUncounted(); a != nil && now-max(a.wait.since, c.latency.lastAnswer) >= limit; a = list.firstUncounted() {
			if list.lastHung = a; a.wait.countedAsHung {
				continue // its upload has made progress since
			}
			a.wait.countedAsHung = true
			c.count(failures)
			if c.isCurrent(a.generation) {
				c.reportFailure(failure, a.wait.since, 0)
			}
		}
	}
}

// pauseWait stops an attempt's clock while the transport waits for the caller's body.
func (c *circuit) pauseWait(a *attempt) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !a.wait.over {
		c.waiting.remove(a)
		a.wait.uploading = true
	}
}

// resumeWait starts an attempt's clock anew, after a read of the caller's body.
func (c *circuit) resumeWait(a *attempt) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if a.wait.over {
		return
	}
	a.wait.uploading = false
	if !a.wait.timedOut && !a.wait.listed {
		c.startWait(a, c.now())
	}
}

// An answer is what ended a wait.
type answer uint8

const (
	noAnswer  answer = iota
	badAnswer        // a failure or a 429, which says nothing of how long the real work takes
	goodAnswer
)

// endWait stops an attempt's clock for good, and notes how long its answer took. Only the first call counts.
func (c *circuit) endWait(a *attempt, now time.Duration, got answer) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stopWait(a, now, got)
}

// stopWait is endWait for a caller that holds the lock.
func (c *circuit) stopWait(a *attempt, now time.Duration, got answer) {
	if a.wait.over {
		return
	}
	c.waiting.remove(a)
	a.wait.over = true
	if a.wait.witness {
		c.waiting.witnesses--
	}
	if c.countsGoTo.Load() != nil {
		c.stopIdleTimer()
	}
	if got != noAnswer && !a.wait.timedOut {
		c.latency.noteAnswer(now-a.wait.since, now, got == goodAnswer && !a.wait.uploading)
	}
}

// showsHang notes an attempt whose caller gave up, and reports whether the upstream is to blame.
func (c *circuit) showsHang(a *attempt, now time.Duration) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !a.wait.witness {
		c.latency.noteDoubt(now-a.wait.since, now)
	}
	return c.latency.noteUnanswered(now-a.wait.since, c.waiting.longest(now), now)
}

// overdue returns the wait that is far longer than the upstream's answers take.
func (c *circuit) overdue() time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.latency.overdue()
}
