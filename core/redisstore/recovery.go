package redisstore

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/sluice/sluice/core/internal/limits"
)

// This file is what a lane does after a batch has failed or had no reply. A check asks Redis what became
// of each such batch, lands them, and sends a probe.
//
//	up -- a batch fails --> checking -- the check fails, or it is the third in a row --> down
//	 ^                         |                                                          |
//	 +---- the check passes ---+------------------- three checks in a row pass -----------+
//
// While a lane is down, its requests go on without Redis at once.

const (
	maxFailures   = 3 // checks with no good batch between them that take a lane down, even if they pass
	checkInterval = 100 * time.Millisecond
	checksToPass  = 3 // in a row, to bring a lane up

	probeKey = "probe"
)

var (
	// A probe is a request that always fits. It writes, which a full or read-only server would refuse.
	probeOp = op{verb: take, amount: 1, set: limits.NewSet(limits.Compile(limits.New(limits.Fixed, limits.MaxN, time.Second), ""))}
	idleOp  = op{verb: peek, amount: 1, set: probeOp.set}
)

// recovery is a lane's place in the diagram above. The lane's lock guards it.
type recovery struct {
	failed   []*batch // whose fate is not known yet
	failures int
	checking bool  // a goroutine is in restore
	outage   error // set while the lane is down
}

// fail has the callers of a batch go on without Redis, and starts finding out what is wrong.
func (ln *lane) fail(b *batch, cause error) {
	if b.failed.Swap(true) {
		return
	}
	ln.givingUp.Lock()
	defer ln.givingUp.Unlock()
	ln.mu.Lock()
	waiting := b.waiting
	b.waiting, ln.failed = nil, append(ln.failed, b)
	if !ln.checking {
		ln.checking = true
		go ln.restore(cause)
	}
	ln.mu.Unlock()
	giveUp(waiting, cause)
}

// restore returns when the lane is up and no batch has an unknown fate, or the Store is closed.
func (ln *lane) restore(cause error) {
	for again := true; again && ln.store.stopped.Err() == nil; {
		ln.mu.Lock()
		ln.failures++
		tooMany := ln.failures >= maxFailures
		ln.mu.Unlock()
		if tooMany || !ln.check() {
			ln.sitOut(ln.store.health.explain(cause))
		}
		// Redis may have restarted and lost the leases.
		for _, b := range ln.store.liveBackends() {
			b.accounts.markAllDue(ln)
		}
		ln.mu.Lock()
		again = len(ln.failed) > 0
		ln.checking = again
		ln.summon(ln.store.now())
		ln.mu.Unlock()
	}
}

// sitOut takes the lane down, and returns when it is up again or the Store is closed.
func (ln *lane) sitOut(cause error) {
	ln.halt(cause)
	ln.store.health.laneDown(cause)
	for passed := 0; passed < checksToPass; {
		select {
		case <-ln.store.stopped.Done():
			return
		case <-time.After(checkInterval):
		}
		if passed++; !ln.check() {
			passed = 0
		}
	}
	ln.mu.Lock()
	ln.outage, ln.failures, ln.stalled, ln.pace.extraFlights = nil, 0, false, 0
	ln.mu.Unlock()
	ln.store.health.laneUp()
}

// halt turns away the pending requests, and all that come until the lane is up.
func (ln *lane) halt(cause error) {
	ln.mu.Lock()
	pending := ln.pending
	ln.pending, ln.blocked, ln.outage = nil, 0, cause
	ln.mu.Unlock()
	giveUp(pending, cause)
}

func (ln *lane) check() (passed bool) {
	passed = ln.landFailed() && ln.probe()
	// For a command that it may not retry, go-redis does not look for a dead master's successor.
	if cluster, ok := ln.store.client.(*redis.ClusterClient); ok && !passed && !ln.store.closed() {
		cluster.ReloadState(ln.store.stopped)
	}
	return passed
}

// landFailed learns the fate of each failed batch and lands it, and reports whether Redis answered.
func (ln *lane) landFailed() bool {
	ln.mu.Lock()
	failed := slices.Clone(ln.failed)
	ln.mu.Unlock()
	for _, b := range failed {
		if !b.landed.Load() {
			replies, err := ln.store.inTime(b, ln.store.inquire)
			if err != nil {
				return false
			}
			ln.land(b, replies)
			ln.nudge()
		}
		ln.mu.Lock()
		ln.failed = slices.Delete(ln.failed, 0, 1)
		ln.mu.Unlock()
	}
	return true
}

// probe writes to each of the lane's partitions, which behind a proxy may be on different servers.
func (ln *lane) probe() bool {
	var runs []*run
	for _, p := range ln.partitions {
		runs = append(runs, loneRun(&probeOp, p, probeKey))
	}
	_, err := ln.store.inTime(new(batch).load(runs, ln.store.oneServer.Load()), ln.store.exchange)
	return err == nil
}

var errUnanswered = errors.New("no reply in time")

// inTime returns what send makes of the batch, unless Redis is silent for too long.
func (s *Store) inTime(b *batch, send func(context.Context, *batch) ([]reply, error)) ([]reply, error) {
	ctx, cancel := context.WithCancel(s.stopped)
	defer cancel()
	var (
		replies []reply
		err     error
		over    atomic.Bool
		wake    = make(chan struct{})
	)
	go func() {
		defer close(wake)
		replies, err = send(ctx, b)
		over.Store(true)
	}()
	if !s.await(s.now(), wake, over.Load) {
		return nil, errUnanswered
	}
	return replies, err
}
