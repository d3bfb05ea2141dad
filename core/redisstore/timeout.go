package redisstore

import (
	"errors"
	"sort"
	"time"
)

// A lane times its requests out itself, oldest first. So those that are decided from the local copy
// all come before those that Redis still decides, and Redis counts the first in deciding the rest.
// With a timer for each caller, the copy and Redis could both hand out the same remainder.

// timeoutSteps is how finely the timeout is kept: a request may be timed out one step early.
const timeoutSteps = 100

var errTimeout = errors.New("no reply from Redis within Options.Timeout")

// watch sees to it that a request that has just joined the lane is timed out. It needs ln.mu.
func (ln *lane) watch(r *request) {
	r.deadline = time.Since(ln.store.epoch) + ln.store.opts.Timeout
	if !ln.watched {
		ln.watched = true
		time.AfterFunc(ln.store.opts.Timeout, func() { ln.timeOut(0) })
	}
}

// timeOut fails the requests that are due, given that those up to a deadline are done with. It runs
// again when the next is due.
func (ln *lane) timeOut(done time.Duration) {
	ln.answering.Lock()
	defer ln.answering.Unlock()
	now := time.Since(ln.store.epoch)
	upTo := now + ln.store.opts.Timeout/timeoutSteps

	var due []*request
	ln.mu.Lock()
	ln.watched = false
	for _, requests := range [][]*request{ln.away, ln.pending} {
		from, to := countDue(requests, done), countDue(requests, upTo)
		due = append(due, requests[from:to]...)
		if to < len(requests) && !ln.watched {
			ln.watched = true
			time.AfterFunc(requests[to].deadline-now, func() { ln.timeOut(upTo) })
		}
	}
	ln.mu.Unlock()
	fail(due, errTimeout)
}

// countDue returns how many of the requests, which are in order of deadline, are due by then.
func countDue(requests []*request, then time.Duration) int {
	return sort.Search(len(requests), func(i int) bool { return requests[i].deadline > then })
}
