package redisstore

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"
)

// maxBatch bounds how long one script call keeps Redis from its other clients.
const maxBatch = 256

var errBacklog = errors.New("too many calls are waiting for Redis")

// A lane carries requests to one server, a batch at a time. Those that come while a batch is away form
// the next, so batches grow with the load and nothing waits for a timer. It also keeps each key's
// requests in order, which leases rely on. An idle lane has no goroutine.
type lane struct {
	store    *Store
	probeKey string
	failures int // batches in a row; only the lane's goroutine touches it

	mu      sync.Mutex
	pending []*request
	running bool
	outage  error // while set, no request is taken
}

// submit queues a request, or says why not.
func (ln *lane) submit(r *request) error {
	ln.mu.Lock()
	defer ln.mu.Unlock()
	switch {
	case ln.outage != nil:
		return ln.outage
	case len(ln.pending) >= ln.store.opts.MaxPending && r.verb != settle: // what is held must be given back
		return errBacklog
	}
	ln.pending = append(ln.pending, r)
	if !ln.running {
		ln.running = true
		go ln.run()
	}
	return nil
}

// next returns the next batch. When there is none, the lane's goroutine must end.
func (ln *lane) next() []*request {
	ln.mu.Lock()
	defer ln.mu.Unlock()
	n := min(len(ln.pending), maxBatch)
	batch := slices.Clone(ln.pending[:n])
	ln.pending = slices.Delete(ln.pending, 0, n)
	ln.running = n > 0
	return batch
}

func (ln *lane) run() {
	for batch := ln.next(); len(batch) > 0; batch = ln.next() {
		if runs := fold(batch); len(runs) > 0 && !ln.carry(runs) {
			return
		}
	}
}

// carry sends one batch and hands out its replies. It reports whether this goroutine still runs the
// lane: go-redis cannot be interrupted in a read, so when Redis stays silent, another takes over.
func (ln *lane) carry(runs []*run) bool {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	takeover := time.AfterFunc(ln.store.silence(), func() {
		cancel()
		for _, r := range runs {
			fail(r.requests, errSilent)
		}
		ln.recover(errSilent)
		ln.run()
	})
	ln.store.exchange(ctx, runs)
	if !takeover.Stop() {
		return false
	}
	var failure error
	for _, r := range runs {
		failure = cmp.Or(failure, r.err)
		r.deliver()
	}
	if failure == nil {
		ln.failures = 0
	} else {
		ln.recover(failure)
	}
	return true
}

// halt turns away the pending requests, and all that come until resume.
func (ln *lane) halt(cause error) {
	ln.mu.Lock()
	pending := ln.pending
	ln.pending, ln.outage = nil, cause
	ln.mu.Unlock()
	fail(pending, cause)
}

// resume takes requests again. Before them it tells Redis which slots are held, as that may have been lost.
func (ln *lane) resume() {
	var renewals []*request
	for _, l := range ln.store.liveLedgers() {
		renewals = append(renewals, l.leases.renewals(ln)...)
	}
	ln.mu.Lock()
	defer ln.mu.Unlock()
	if !ln.store.closed() {
		ln.pending, ln.outage = append(renewals, ln.pending...), nil
	}
}
