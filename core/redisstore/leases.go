package redisstore

import (
	"sync"
	"time"

	"github.com/sluice/sluice/core/internal/memory"
	"github.com/sluice/sluice/core/internal/store"
)

const (
	renewalsPerLease = 3
	renewalsAtOnce   = 128
)

// leases are the keys on which a backend holds slots, or Redis may think so. The true number of slots
// is in the local table; each release and each renewal tells it to Redis.
type leases struct {
	backend *backend

	mu      sync.Mutex
	byKey   map[memory.Key]*lease
	ticking bool
}

type lease struct {
	call store.Call // only its key and set
	address
	lapses time.Time // when Redis lets go of it at the latest
}

// hold counts the slots that Redis has granted the call.
func (ls *leases) hold(call *store.Call) {
	for i, lim := range call.Set.Limits {
		if lim.HoldsSlots() && call.Results[i].Wait == 0 {
			ls.backend.copy.Hold(memory.Key(call.KeyHash), lim)
		}
	}
	ls.add(call, true)
}

// add starts renewing the call's semaphores, if it has any. If sent, Redis may have a lease on them.
func (ls *leases) add(call *store.Call, sent bool) {
	if !call.Set.HasSemaphore {
		return
	}
	ls.mu.Lock()
	defer ls.mu.Unlock()
	l := ls.byKey[shapedKey(call)]
	if l == nil {
		if ls.byKey == nil {
			ls.byKey = map[memory.Key]*lease{}
		}
		l = &lease{call: store.Call{KeyHash: call.KeyHash, Set: call.Set}, address: ls.backend.store.locate(ls.backend.Name, call.Key)}
		ls.byKey[shapedKey(call)] = l
	}
	if sent {
		l.lapses = time.Now().Add(ls.length())
	}
	if !ls.ticking {
		ls.ticking = true
		time.AfterFunc(ls.length()/renewalsPerLease, ls.tick)
	}
}

func (ls *leases) length() time.Duration { return ls.backend.store.opts.Lease }

// drop stops renewing the call's semaphores once no slot is held, here or in Redis's view. If cleared,
// Redis has just been told that none is.
func (ls *leases) drop(call *store.Call, cleared bool) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	if l := ls.byKey[shapedKey(call)]; l != nil && (cleared || l.lapsed()) && !ls.held(l) {
		delete(ls.byKey, shapedKey(call))
	}
}

func (l *lease) lapsed() bool { return time.Now().After(l.lapses) }

func (ls *leases) held(l *lease) bool {
	for _, lim := range l.call.Set.Limits {
		if lim.HoldsSlots() && ls.backend.copy.Held(memory.Key(l.call.KeyHash), lim) > 0 {
			return true
		}
	}
	return false
}

// keys returns those of the leases on the lane, or with nil on any.
func (ls *leases) keys(on *lane) (keys []memory.Key) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	for key, l := range ls.byKey {
		if on == nil || l.lane == on {
			keys = append(keys, key)
		}
	}
	return keys
}

// renewals returns a request for each of the keys that still has a lease.
func (ls *leases) renewals(keys []memory.Key) (requests []*request) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	for _, key := range keys {
		l := ls.byKey[key]
		switch {
		case l == nil:
			continue
		case ls.held(l):
			l.lapses = time.Now().Add(ls.length())
		case l.lapsed():
			delete(ls.byKey, key)
			continue
		}
		requests = append(requests, ls.backend.unattended(&l.call, l.address, 0))
	}
	return requests
}

// tick renews every lease, a few at a time over most of its interval, so that no caller queues behind
// them all. It stops with the last, so that it keeps no dropped limiter alive.
func (ls *leases) tick() {
	start, interval, keys := time.Now(), ls.length()/renewalsPerLease, ls.keys(nil)
	for done := 0; done < len(keys) && !ls.backend.store.closed(); done += renewalsAtOnce {
		time.Sleep(interval/time.Duration(len(keys))*time.Duration(done)*3/4 - time.Since(start))
		for _, r := range ls.renewals(keys[done:min(done+renewalsAtOnce, len(keys))]) {
			r.post()
		}
	}
	ls.mu.Lock()
	defer ls.mu.Unlock()
	if ls.ticking = len(ls.byKey) > 0 && !ls.backend.store.closed(); ls.ticking {
		time.AfterFunc(interval-time.Since(start), ls.tick)
	}
}
