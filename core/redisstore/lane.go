package redisstore

import (
	"errors"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/sluice/sluice/core/internal/memory"
)

const (
	// maxBatch bounds how long one script call keeps Redis from its other clients.
	maxBatch = 1024
	// maxReports bounds the accounts in a batch, so that callers never wait behind a mass of renewals.
	maxReports = 128
	// linger is how long a goroutine waits for more work. A new one would have to grow its stack again.
	linger = time.Second
)

var errTooManyPending = errors.New("more than Options.MaxPending calls are waiting for Redis")

// A lane carries requests to one server, in batches. A request that cannot leave at once (see pace.go)
// joins the next batch, so batches grow with the load. An idle lane soon has no goroutine.
//
// Batches in flight may overtake each other. That is harmless for takes, whose callers came at the same
// moment and have no order. A request that states slots or reports an account needs its key to itself:
// it waits until the batches that have the key have landed, and later requests for the key wait behind it.
type lane struct {
	store      *Store
	partitions []*partition
	wake       chan struct{} // to a goroutine that lingers
	due        dueAccounts

	// givingUp is held while requests that are in flight are given up, so that none of them is answered
	// and recycled meanwhile. It is taken before mu.
	givingUp sync.Mutex

	mu        sync.Mutex
	pending   []*request // oldest first
	blocked   int        // how many at the front of pending are known to wait for a batch to land
	inFlight  []*batch
	keys      map[memory.Key]keyUse // those of the batches in flight
	idleNames []string              // for batch.flight
	sent      int64                 // batches, ever
	landed    int64
	summoned  bool // a goroutine is on its way to send a batch
	pace      pace
	clock     redisClock

	watched bool // timeOut is due to run
	stalled bool // a request has timed out since the last reply

	recovery
}

// keyUse says how the batches in flight have a key.
type keyUse struct {
	claims    int
	exclusive bool
	blockedAt int64 // a request for the key is blocked, if this is still lane.landed + 1
}

func newLane(s *Store, p pace) *lane {
	return &lane{store: s, wake: make(chan struct{}), keys: map[memory.Key]keyUse{}, pace: p}
}

// submit queues a request, or says why not.
func (ln *lane) submit(r *request) error {
	ln.mu.Lock()
	defer ln.mu.Unlock()
	switch {
	case ln.store.closed():
		return errClosed
	case ln.outage != nil:
		return ln.outage
	case len(ln.pending) >= ln.store.opts.MaxPending:
		return errTooManyPending
	case ln.stalled && r.verb == settle: // its caller may have waited out the timeout once already
		return errTimeout
	}
	now := ln.store.now()
	ln.pending = append(ln.pending, r)
	ln.watch(r, now)
	ln.summon(now)
	return nil
}

func (ln *lane) addDue(a *account) {
	ln.due.add(a)
	ln.nudge()
}

// nudge sends a batch if there is one to send, and it may go now.
func (ln *lane) nudge() {
	ln.mu.Lock()
	defer ln.mu.Unlock()
	ln.summon(ln.store.now())
}

// summon is nudge with ln.mu held. The batch is put together only when its goroutine gets to run, so
// that on a busy machine it takes more requests with it.
func (ln *lane) summon(now time.Duration) {
	if ln.summoned || !ln.maySend(now) {
		return
	}
	ln.summoned = true
	select {
	case ln.wake <- struct{}{}:
	default:
		go ln.work()
	}
}

// maySend reports whether a batch should leave now. It needs ln.mu.
func (ln *lane) maySend(now time.Duration) bool {
	callers := len(ln.pending) > ln.blocked
	switch {
	case ln.outage != nil || ln.store.stopped.Err() != nil:
		return false
	case len(ln.inFlight) == 0:
		return callers || ln.due.count.Load() > 0
	default:
		return callers && ln.mayAddFlight(now)
	}
}

func (ln *lane) work() {
	timer := time.NewTimer(linger)
	defer timer.Stop()
	for {
		for b := ln.next(true); b != nil; b = ln.next(false) {
			ln.fly(b)
		}
		timer.Reset(linger)
		select {
		case <-ln.wake:
		case <-timer.C:
			return
		case <-ln.store.stopped.Done():
			return
		}
	}
}

// next returns the batch that the goroutine is to send, or nil.
func (ln *lane) next(summoned bool) *batch {
	ln.mu.Lock()
	now := ln.store.now()
	if summoned {
		ln.summoned = false
	}
	if ln.summoned || !ln.maySend(now) {
		ln.mu.Unlock()
		return nil
	}
	b := new(batch)
	requests := ln.board(b)
	if len(requests) == 0 {
		ln.mu.Unlock()
		return nil
	}
	ln.depart(b, now)
	ln.summon(now)
	ln.mu.Unlock()
	return b.load(fold(requests), ln.store.oneServer.Load())
}

// board takes the requests that can leave now, and claims their keys for the batch.
func (ln *lane) board(b *batch) []*request {
	var reports reports
	room := min(len(ln.pending)-ln.blocked, maxBatch)
	b.waiting, b.keys = make([]*request, 0, room), make([]keyClaim, 0, room)
	end := ln.blocked
	for ; end < len(ln.pending) && len(b.waiting)+len(reports.requests) < maxBatch; end++ {
		r := ln.pending[end]
		if r.left.Load() {
			continue
		}
		// A hot key need not be looked up again, unless one of its requests has been blocked since.
		if last := len(b.keys) - 1; last >= 0 && b.keys[last].key == r.hash && !r.statesSlots() && ln.blocked == 0 {
			b.waiting = append(b.waiting, r)
			continue
		}
		due, use := ln.due.find(r.hash), ln.keys[r.hash]
		if use.claims > 0 && (use.exclusive || use.blockedAt == ln.landed+1 || due != nil || r.statesSlots()) {
			use.blockedAt = ln.landed + 1
			ln.keys[r.hash], ln.pending[ln.blocked] = use, r
			ln.blocked++
			continue
		}
		if due != nil {
			reports.add(due)
		}
		b.waiting, b.keys = append(b.waiting, r), append(b.keys, keyClaim{r.hash, r.statesSlots()})
	}
	ln.pending = slices.Delete(ln.pending, ln.blocked, end)
	for ln.boardDue(&reports) && len(reports.requests)+len(b.waiting) == 0 {
		continue // those accounts had nothing left to report, so try others
	}

	for _, r := range reports.requests {
		b.keys = append(b.keys, keyClaim{r.hash, true})
	}
	for _, claim := range b.keys {
		use := ln.keys[claim.key]
		ln.keys[claim.key] = keyUse{use.claims + 1, use.exclusive || claim.exclusive, use.blockedAt}
	}
	if reports.requests == nil {
		return b.waiting
	}
	return append(reports.requests, b.waiting...)
}

// boardDue adds some of the due accounts whose keys are free, and reports whether there were any.
func (ln *lane) boardDue(reports *reports) (found bool) {
	for _, a := range ln.due.some(maxReports) {
		if ln.keys[a.key].claims == 0 && len(reports.requests) < maxBatch {
			found = reports.add(a) || found
		}
	}
	return found
}

// depart makes the batch one of those in flight.
func (ln *lane) depart(b *batch, now time.Duration) {
	if last := len(ln.idleNames) - 1; last >= 0 {
		b.flight, ln.idleNames = ln.idleNames[last], ln.idleNames[:last]
	} else {
		b.flight = "receipt:" + ln.store.id + strconv.Itoa(len(ln.inFlight))
	}
	ln.sent++
	b.number, b.sent, b.latestKnown = ln.sent, now, ln.clock.latestKnown(now)
	ln.pace.sent(now, len(b.waiting), len(ln.inFlight))
	ln.inFlight = append(ln.inFlight, b)
}

// fly sends the batch and lands it. go-redis cannot be interrupted in a read, so when Redis stays silent,
// recovery begins beside it, and whichever learns the batch's fate first lands it.
func (ln *lane) fly(b *batch) {
	s := ln.store
	watchdog := time.AfterFunc(s.silence(), func() {
		if !s.await(b.sent, nil, b.landed.Load) {
			ln.fail(b, s.silent)
		}
	})
	replies, err := s.exchange(s.stopped, b)
	watchdog.Stop()
	if err != nil {
		ln.fail(b, err)
	} else {
		ln.land(b, replies)
	}
}

// land hands out the batch's replies and frees its keys, unless that has been done.
func (ln *lane) land(b *batch, replies []reply) {
	if b.landed.Swap(true) {
		return
	}
	now, ranAt := ln.store.now(), replies[0].now
	ln.givingUp.Lock()
	ln.mu.Lock()
	callers, overtakenAt := len(b.waiting), b.overtakenAt
	b.waiting, ln.stalled = nil, false
	for _, other := range ln.inFlight {
		other.overtakenAt = max(other.overtakenAt, ranAt)
	}
	if replies[0].fate == ran {
		ln.clock.observe(b, ranAt, now)
	}
	if !b.failed.Load() {
		ln.failures = 0
		ln.pace.landed(now, now-b.sent, ln.sent == b.number && len(ln.inFlight) == 1 && len(ln.pending) == 0)
	}
	ln.mu.Unlock()
	ln.givingUp.Unlock()

	ln.store.health.countAnswered(callers)
	deliver(b.runs, replies, overtakenAt)

	ln.mu.Lock()
	defer ln.mu.Unlock()
	for _, claim := range b.keys {
		if use := ln.keys[claim.key]; use.claims > 1 {
			use.claims--
			ln.keys[claim.key] = use
		} else {
			delete(ln.keys, claim.key)
		}
	}
	ln.inFlight = slices.DeleteFunc(ln.inFlight, func(other *batch) bool { return other == b })
	ln.idleNames = append(ln.idleNames, b.flight)
	ln.landed, ln.blocked = ln.landed+1, 0
}

// busy reports whether the lane has something left to tell Redis. Accounts count even while the lane is
// down, since Redis may be back already, and the probes about to show it.
func (ln *lane) busy() bool {
	ln.mu.Lock()
	defer ln.mu.Unlock()
	return ln.due.count.Load() > 0 || ln.outage == nil && len(ln.inFlight) > 0
}
