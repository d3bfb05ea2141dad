package redisstore

import (
	"errors"
	"runtime"
	"slices"
	"sort"
	"time"
)

// A lane times its requests out itself, oldest first. So those that are decided from the local copy
// all come before those that Redis still decides, and Redis counts the first in deciding the rest.
// With a timer for each caller, the copy and Redis could both hand out the same remainder.
//
// Only Redis's slowness leads to the copy. A flood must not lift the shared limit, so time that the
// process spends waiting for a CPU does not count, and calls that Redis is too busy to reach fail.

// timeoutSteps is how finely the timeout is kept: a request may be timed out one step early.
const timeoutSteps = 100

var (
	errTimeout = errors.New("no reply from Redis within Options.Timeout")
	errBacklog = errors.New("too many calls are waiting for Redis")
)

// ownDelay returns how much later this process may see a reply because it is short of CPU. A call needs
// up to two round trips, and each takes two turns in the scheduler's queue.
func ownDelay() time.Duration {
	start := time.Now()
	runtime.Gosched()
	runtime.Gosched()
	return 2 * time.Since(start)
}

// watch sees to it that a request that has just joined the lane is timed out. It needs ln.mu.
func (ln *lane) watch(r *request) {
	r.deadline = ln.store.now() + ln.store.opts.Timeout
	if !ln.watched {
		ln.watched = true
		time.AfterFunc(ln.store.opts.Timeout, ln.timeOut)
	}
}

// timeOut fails the requests that are due, and runs again when the next is.
func (ln *lane) timeOut() {
	timeout, delay := ln.store.opts.Timeout, ownDelay()
	ln.answering.Lock()
	defer ln.answering.Unlock()
	now := ln.store.now() - delay

	ln.mu.Lock()
	upTo := now + timeout/timeoutSteps
	sent, nextSent := between(ln.away, ln.timedOut, upTo)
	unsent, next := between(ln.pending, ln.timedOut, upTo)
	passedOver := countDue(unsent, ln.passedOver)
	if due := slices.Concat(sent, unsent); len(due) > 0 {
		ln.timedOut, ln.stalled = due[len(due)-1].deadline, true
	}
	if nextSent != nil {
		next = nextSent
	}
	if ln.ownDelay, ln.watched = delay, next != nil; ln.watched {
		time.AfterFunc(min(next.deadline-now, timeout), ln.timeOut)
	}
	ln.mu.Unlock()

	fail(sent, errTimeout)
	fail(unsent[:passedOver], errBacklog)
	fail(unsent[passedOver:], errTimeout)
}

// shed fails the requests that a full batch has passed over, if the next cannot be back in time for them.
// Otherwise, under a lasting flood, every request would be sent just as it times out.
func (ln *lane) shed(roundTrip time.Duration) {
	ln.mu.Lock()
	hopeless, _ := between(ln.pending, 0, min(ln.passedOver, ln.store.now()-ln.ownDelay+2*roundTrip))
	ln.mu.Unlock()
	fail(hopeless, errBacklog)
}

// between returns a copy of the requests whose deadlines are after from and up to upTo, and the one
// that follows them, if any.
func between(requests []*request, from, upTo time.Duration) (due []*request, next *request) {
	requests = requests[countDue(requests, from):]
	n := countDue(requests, upTo)
	if n < len(requests) {
		next = requests[n]
	}
	return slices.Clone(requests[:n]), next
}

// countDue returns how many of the requests, which are in order of deadline, are due by then.
func countDue(requests []*request, then time.Duration) int {
	return sort.Search(len(requests), func(i int) bool { return requests[i].deadline > then })
}
