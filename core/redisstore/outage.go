package redisstore

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/sluice/sluice/core/internal/limits"
)

// Calls that time out never make an outage, since a busy Redis causes those too. It takes a batch that
// fails or gets no reply at all, and then a probe that does no better.

const (
	grace         = 200 * time.Millisecond // a reply that is late by less is still of use
	maxFailures   = 3                      // batches in a row that make an outage even if probes pass
	probeInterval = 100 * time.Millisecond
	probesToPass  = 3 // in a row, to end an outage
)

var errSilent = errors.New("no reply from Redis")

// A probe is a request that always fits. It writes, which a full or read-only server would refuse.
var probeOp = op{verb: take, amount: 1, set: limits.NewSet(limits.Compile(limits.New(limits.Fixed, limits.MaxN, time.Second), ""))}

// silence returns how long Redis may take over a reply before that counts as a failure.
func (s *Store) silence() time.Duration { return s.opts.Timeout + grace }

// awaitReply waits for a sign that a call sent at the given time is over. It gives up when Redis has been
// silent for too long.
func (s *Store) awaitReply(sent time.Time, over <-chan struct{}) bool {
	for wait := s.silence() - time.Since(sent); ; {
		select {
		case <-over:
			return true
		case <-s.open.Done():
			return false
		case <-time.After(wait):
		}
		if wait = s.silence() + ownDelay() - time.Since(sent); wait <= 0 && !isClosed(over) {
			return false
		}
	}
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// recover follows a failed batch. It returns when Redis works again, or the Store is closed.
func (ln *lane) recover(cause error) {
	if ln.failures++; ln.failures < maxFailures && ln.probe() {
		ln.resume()
		return
	}
	ln.halt(cause)
	ln.store.report(cause)
	for passed := 0; passed < probesToPass; {
		select {
		case <-ln.store.open.Done():
			return
		case <-time.After(probeInterval):
		}
		if passed++; !ln.probe() {
			passed = 0
		}
	}
	ln.failures = 0
	ln.resume()
	ln.store.report(nil)
}

func (ln *lane) probe() (passed bool) {
	ctx, cancel := context.WithCancel(ln.store.open)
	defer cancel()
	r, over := &run{op: &probeOp, key: ln.probeKey, requests: make([]*request, 1)}, make(chan struct{})
	go func() {
		defer close(over)
		ln.store.exchange(ctx, []*run{r})
	}()
	passed = ln.store.awaitReply(time.Now(), over) && r.err == nil
	// For a command that it may not retry, go-redis does not look for a dead master's successor.
	if cluster, ok := ln.store.client.(*redis.ClusterClient); ok && !passed && !ln.store.closed() {
		cluster.ReloadState(ctx)
	}
	return passed
}

// health makes one outage of however many lanes are down together.
type health struct {
	mu        sync.Mutex
	lanesDown int
	announced chan struct{} // closed when the latest change has been announced
}

func (s *Store) down() bool {
	s.health.mu.Lock()
	defer s.health.mu.Unlock()
	return s.health.lanesDown > 0 || s.closed()
}

// report is told that a lane has gone down, or with nil that it is back.
func (s *Store) report(cause error) {
	h := &s.health
	h.mu.Lock()
	defer h.mu.Unlock()
	wasDown := h.lanesDown > 0
	if cause != nil {
		h.lanesDown++
	} else {
		h.lanesDown--
	}
	if wasDown == (h.lanesDown > 0) || s.closed() {
		return
	}
	// Observers may call their limiter, so they must not hold up the lane; but they hear in order.
	previous, announced := h.announced, make(chan struct{})
	h.announced = announced
	go func() {
		defer close(announced)
		if previous != nil {
			<-previous
		}
		s.announce(cause)
	}()
}

func (s *Store) announce(cause error) {
	if log := cmp.Or(s.opts.Logger, slog.Default()); cause != nil {
		log.Error("sluice: Redis is down, and limits are not shared until it is back", "cause", cause)
	} else {
		log.Info("sluice: Redis is back, and limits are shared again")
	}
	for _, l := range s.liveBackends() {
		l.OnHealth(cause)
	}
}
