package redisstore

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// maxBatch bounds how long one script call keeps Redis from its other clients.
	maxBatch = 1024
	// linger is how long a goroutine waits for more work. A new one would have to grow its stack again.
	linger = time.Second
)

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
	running bool  // it has a goroutine
	idle    bool  // which waits on wake
	outage  error // while set, no request is taken

	// For timeout.go.
	watched    bool          // timeOut is due to run
	stalled    bool          // a request has timed out since the last reply
	timedOut   time.Duration // the deadline of the last request to time out
	passedOver time.Duration // and of the last that a full batch had no room for
	ownDelay   time.Duration // when timeOut last ran
}

// submit queues a request, or says why not. It also reports whether Redis is late with a reply.
func (ln *lane) submit(r *request) (stalled bool, err error) {
	ln.mu.Lock()
	defer ln.mu.Unlock()
	switch {
	case ln.outage != nil:
		return false, ln.outage
	case len(ln.pending) >= ln.store.opts.MaxPending && r.verb != settle: // what is held must be given back
		return false, errBacklog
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
	return ln.stalled, nil
}

// next returns the next batch, lingering for one. When there is none, the lane's goroutine must end.
func (ln *lane) next(timer *time.Timer) (_ []*request, ok bool) {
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
	batch, n := make([]*request, 0, min(len(ln.pending), maxBatch)), 0
	for ; n < len(ln.pending) && len(batch) < maxBatch; n++ {
		if r := ln.pending[n]; !r.needless.Load() {
			batch = append(batch, r)
		}
	}
	if ln.pending = slices.Delete(ln.pending, 0, n); len(ln.pending) > 0 {
		ln.passedOver = ln.pending[len(ln.pending)-1].deadline
	}
	ln.away, ln.running = batch, n > 0
	return batch, n > 0
}

func (ln *lane) run() {
	timer := time.NewTimer(linger)
	defer timer.Stop()
	for batch, ok := ln.next(timer); ok; batch, ok = ln.next(timer) {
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
	var over atomic.Bool
	sent := time.Now()
	takeover := time.AfterFunc(ln.store.silence(), func() {
		if ln.store.awaitReply(sent, ctx.Done()) || over.Swap(true) {
			return
		}
		cancel()
		for _, r := range runs {
			fail(r.requests, errSilent)
		}
		ln.recover(errSilent)
		ln.run()
	})
	ln.store.exchange(ctx, runs)
	if takeover.Stop(); over.Swap(true) {
		return false
	}
	if failure := ln.deliver(runs); failure != nil {
		ln.recover(failure)
	} else {
		ln.failures = 0
		ln.shed(time.Since(sent))
	}
	return true
}

func (ln *lane) deliver(runs []*run) (failure error) {
	ln.answering.Lock()
	defer ln.answering.Unlock()
	ln.mu.Lock()
	outdated := ln.timedOut > ln.away[len(ln.away)-1].deadline
	ln.away, ln.stalled = nil, false // its requests are about to be recycled
	ln.mu.Unlock()
	for _, r := range runs {
		failure = cmp.Or(failure, r.err)
		r.deliver(outdated)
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

// resume takes requests again. Before them it tells Redis which slots are held, as that may have been
// lost: for one batch of keys, so as not to hold them up. The others wait for their renewal.
func (ln *lane) resume() {
	var renewals []*request
	for _, l := range ln.store.liveBackends() {
		keys := l.leases.keys(ln)
		renewals = append(renewals, l.leases.renewals(keys[:min(len(keys), maxBatch)])...)
	}
	ln.mu.Lock()
	defer ln.mu.Unlock()
	if !ln.store.closed() {
		ln.pending, ln.outage = append(renewals, ln.pending...), nil
	}
}
