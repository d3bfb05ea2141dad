package redisstore

import (
	"errors"
	"runtime"
	"slices"
	"sort"
	"time"
)

// A lane times its requests out with one timer, which costs less than one for each caller. Time that
// the process spends waiting for a CPU does not count: otherwise an overloaded server would lose the
// shared limit just when it needs it.

const (
	// timeoutSteps is how finely the timeout is kept: a request may be timed out one step early.
	timeoutSteps = 100
	// grace is how long after the timeout a reply may come before its batch counts as failed.
	grace = 200 * time.Millisecond
)

var errTimeout = errors.New("no reply from Redis within Options.Timeout")

// ownDelay returns how much later this process may see a reply because it is short of CPU. A call needs
// up to two round trips, and each takes two turns in the scheduler's queue.
func ownDelay() time.Duration {
	start := time.Now()
	runtime.Gosched()
	runtime.Gosched()
	return 2 * time.Since(start)
}

// watch sees to it that a request that has just joined the lane is timed out. It needs ln.mu.
func (ln *lane) watch(r *request, now time.Duration) {
	r.deadline = now + ln.store.opts.Timeout
	if !ln.watched {
		ln.watched = true
		time.AfterFunc(ln.store.opts.Timeout, ln.timeOut)
	}
}

// timeOut gives up the requests that are due, and runs again when the next is.
func (ln *lane) timeOut() {
	timeout, delay := ln.store.opts.Timeout, ownDelay()
	ln.givingUp.Lock()
	defer ln.givingUp.Unlock()
	now := ln.store.now() - delay

	var due []*request
	next, more := now+timeout, false
	// cutDue moves the requests that are due to due, and returns how many there were.
	cutDue := func(requests []*request) int {
		n := sort.Search(len(requests), func(i int) bool { return requests[i].deadline > now+timeout/timeoutSteps })
		if due = append(due, requests[:n]...); n < len(requests) {
			next, more = min(next, requests[n].deadline), true
		}
		return n
	}
	ln.mu.Lock()
	for _, b := range ln.inFlight {
		b.waiting = b.waiting[cutDue(b.waiting):]
	}
	dropped := cutDue(ln.pending)
	ln.pending, ln.blocked = slices.Delete(ln.pending, 0, dropped), max(ln.blocked-dropped, 0)
	ln.stalled = ln.stalled || len(due) > 0
	if ln.watched = more; more {
		time.AfterFunc(next-now, ln.timeOut)
	}
	ln.mu.Unlock()
	giveUp(due, errTimeout)
}

// silence returns how long Redis may take over a reply before that counts as a failure.
func (s *Store) silence() time.Duration { return s.opts.Timeout + grace }

// await reports whether a call that was sent at the given time is over before Redis has been silent for
// too long. If wake is not nil, it is closed when the call is over.
func (s *Store) await(sent time.Duration, wake <-chan struct{}, over func() bool) bool {
	for wait := sent + s.silence() - s.now(); ; {
		select {
		case <-wake:
			return true
		case <-s.stopped.Done():
			return false
		case <-time.After(wait):
		}
		if wait = sent + s.silence() + ownDelay() - s.now(); wait <= 0 || over() {
			return over()
		}
	}
}
