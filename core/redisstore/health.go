package redisstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"
)

// This file tells the operator of outages. There is one while a lane is down (recovery.go), and also
// while most decisions are made without Redis, whatever the probes say.

const (
	tallyInterval = time.Second
	// So many tallies in a row, not counting those of no decisions, begin and end an outage.
	badTallies, goodTallies = 3, 2
	// After so many tallies of no decisions, the earlier ones say nothing of the present.
	idleTallies = 10

	// fullFor is how long Redis counts as full after it last said so. A full server takes a few writes
	// whenever a key expires, and each of those is not the end of one outage and the start of the next.
	fullFor = 5 * time.Second
	// errorLasts is how long an error explains a silence that follows it.
	errorLasts = 5 * time.Second
)

// health makes one outage of everything that is wrong at a time.
type health struct {
	store                  *Store
	answered, withoutRedis atomic.Int64 // decisions since the last tally
	tallying               atomic.Bool

	mu              sync.Mutex
	lanesDown       int
	bad, good, idle int  // tallies in a row
	mostlyWithout   bool // the tallies show an outage
	lastError       error
	lastErrorAt     time.Duration
	fullUntil       time.Duration
	down            bool
	announced       chan struct{} // closed when the latest change has been announced
}

func (h *health) isDown() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.down
}

// noteError remembers why a call of any kind failed.
func (h *health) noteError(err error) {
	if errors.Is(err, context.Canceled) {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.lastError, h.lastErrorAt = err, h.store.now(); isFull(err) {
		h.fullUntil = h.lastErrorAt + fullFor
	}
}

// explain returns the best cause to give for a failure. go-redis goes on dialling for longer than the
// Store waits, so a silence often turns out to have had a reason.
func (h *health) explain(cause error) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if errors.Is(cause, h.store.silent) {
		return cmp.Or(h.recentError(), cause)
	}
	return cause
}

func (h *health) recentError() error {
	if h.store.now()-h.lastErrorAt > errorLasts {
		return nil
	}
	return h.lastError
}

func (h *health) laneDown(cause error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.lanesDown++
	h.update(cause)
}

func (h *health) laneUp() {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.lanesDown--; h.lanesDown == 0 && !h.mostlyWithout {
		h.bad = 0
		h.withoutRedis.Store(0) // the lanes' outage explains these
	}
	h.update(nil)
}

func (h *health) countAnswered(decisions int) {
	if h.tallying.Load() {
		h.answered.Add(int64(decisions))
	}
}

func (h *health) countWithoutRedis() {
	h.withoutRedis.Add(1)
	if !h.tallying.Load() && !h.store.closed() && !h.tallying.Swap(true) {
		time.AfterFunc(tallyInterval, h.tally)
	}
}

// tally looks at the decisions since it last ran. It stops running when all is well.
func (h *health) tally() {
	h.mu.Lock()
	defer h.mu.Unlock()
	switch answered, without := h.answered.Swap(0), h.withoutRedis.Swap(0); {
	case h.lanesDown > 0:
	case without > answered:
		h.bad, h.good, h.idle = h.bad+1, 0, 0
	case answered > 0:
		h.bad, h.good, h.idle = 0, h.good+1, 0
	default:
		if h.idle++; h.idle >= idleTallies {
			h.bad, h.good = 0, goodTallies
		}
	}
	h.mostlyWithout = h.bad >= badTallies || h.mostlyWithout && h.good < goodTallies
	h.update(cmp.Or(h.recentError(), fmt.Errorf("most calls get no reply from Redis within Options.Timeout, which is %v", h.store.opts.Timeout)))
	if (h.mostlyWithout || h.bad > 0) && !h.store.closed() {
		time.AfterFunc(tallyInterval, h.tally)
	} else {
		h.tallying.Store(false)
	}
}

// update announces the outage if it has just begun, with the given cause, or ended. It needs h.mu.
func (h *health) update(cause error) {
	down := h.lanesDown > 0 || h.mostlyWithout
	if down == h.down || h.store.closed() {
		return
	}
	if !down {
		if wait := h.fullUntil - h.store.now(); wait > 0 {
			time.AfterFunc(wait, h.review)
			return
		}
		cause = nil
	}
	// Observers may call their limiter, so they must not hold up a lane; but they hear in order.
	previous, announced := h.announced, make(chan struct{})
	h.down, h.announced = down, announced
	go func() {
		defer close(announced)
		if previous != nil {
			<-previous
		}
		h.store.announce(cause)
	}()
}

func (h *health) review() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.update(nil)
}

func (s *Store) announce(cause error) {
	if cause != nil {
		s.log().Error("sluice: Redis is down, and limits are not shared until it is back", "cause", cause)
	} else {
		s.log().Info("sluice: Redis is back, and limits are shared again")
	}
	for _, b := range s.liveBackends() {
		b.OnHealth(cause)
	}
}

func (s *Store) log() *slog.Logger { return cmp.Or(s.opts.Logger, slog.Default()) }
