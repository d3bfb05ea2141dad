package redisstore

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"
)

const (
	// maxBatch bounds how long one script call keeps Redis from its other clients.
	maxBatch = 256
	// linger is how long a goroutine waits for more work. A new one would have to grow its stack again.
	linger = time.Second
)

var errBacklog = errors.New("too many calls are waiting for Redis")

// A lane carries requests to one server, a batch at a time. Those that come while a batch is away form
// the next, so batches grow with the load and nothing waits for a timer. It also keeps each key's
// requests in order, which leases rely on. An idle lane soon has no goroutine.
type lane struct {
	store    *Store
	probeKey string
	wake     chan struct{}
	failures int // batches in a row; only the lane's goroutine touches it

	answering sync.Mutex // is held to deliver a batch or to time requests out, and taken before mu

	mu      sync.Mutex
	away    []*request // the batch that Redis has
	pending []*request
	watched bool  // timeOut is due to run
	running bool  // it has a goroutine
	idle    bool  // which waits on wake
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
	ln.watch(r)
	if !ln.running {
		ln.running = true
		go ln.run()
	} else if ln.idle {
		ln.idle = false
		ln.wake <- struct{}{}
	}
	return nil
}

// next returns the next batch, lingering for one. When there is none, the lane's goroutine must end.
func (ln *lane) next(timer *time.Timer) []*request {
	ln.mu.Lock()
	defer ln.mu.Unlock()
	if len(ln.pending) == 0 {
		ln.away, ln.idle = nil, true
		ln.mu.Unlock()
		timer.Reset(linger)
		select {
		case <-ln.wake:
		case <-timer.C:
		case <-ln.store.open.Done():
		}
		ln.mu.Lock()
		if ln.idle = false; len(ln.wake) > 0 {
			<-ln.wake
		}
	}
	n := min(len(ln.pending), maxBatch)
	batch := slices.Clone(ln.pending[:n])
	ln.pending = slices.Delete(ln.pending, 0, n)
	ln.away, ln.running = batch, n > 0
	return batch
}

func (ln *lane) run() {
	timer := time.NewTimer(linger)
	defer timer.Stop()
	for batch := ln.next(timer); len(batch) > 0; batch = ln.next(timer) {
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
	if failure := ln.deliver(runs); failure == nil {
		ln.failures = 0
	} else {
		ln.recover(failure)
	}
	return true
}

func (ln *lane) deliver(runs []*run) (failure error) {
	ln.answering.Lock()
	defer ln.answering.Unlock()
	ln.mu.Lock()
	ln.away = nil // its requests are about to be recycled
	ln.mu.Unlock()
	for _, r := range runs {
		failure = cmp.Or(failure, r.err)
		r.deliver()
	}
	return failure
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
