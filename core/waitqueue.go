package core

import (
	"container/list"
	"sync"
	"sync/atomic"

	"github.com/sluice/sluice/core/internal/lazy"
	"github.com/sluice/sluice/core/internal/limits"
	"github.com/sluice/sluice/core/internal/memory"
)

// This file keeps the callers that wait in this process in order of arrival, and wakes the first of
// them. It knows nothing of limits: queue.go says what a woken caller does.

// waitQueues holds one waitQueue for each key that has waiters. Keys are spread over stripes, each
// with its own lock, so that one key's waiters do not make every other key take a lock.
type waitQueues struct {
	stripes lazy.Value[[queueStripes]queueStripe]
}

const queueStripes = 32

type queueStripe struct {
	waiters atomic.Int32 // in the whole stripe; lets a request skip the lock when nobody waits
	mu      sync.Mutex
	byKey   map[memory.Key]*waitQueue
}

// A waitQueue is one key's waiters, oldest first. It is never empty.
type waitQueue struct {
	waiters list.List // of *waiter
	cost    int64     // the sum of the waiters' costs
}

// A waiter is a caller in a waitQueue. Only the first waiter asks the store. It is woken when it
// becomes first, and whenever the store's answer may have changed.
type waiter struct {
	key     memory.Key
	cost    int64
	element *list.Element
	woken   chan struct{}
}

func (qs *waitQueues) stripe(key memory.Key) *queueStripe { return &qs.stripes.Get()[key%queueStripes] }

// busyStripe returns the key's stripe, or nil if nobody waits in it.
func (qs *waitQueues) busyStripe(key memory.Key) *queueStripe {
	if stripes := qs.stripes.Peek(); stripes != nil && stripes[key%queueStripes].waiters.Load() > 0 {
		return &stripes[key%queueStripes]
	}
	return nil
}

func (q *waitQueue) first() *waiter { return q.waiters.Front().Value.(*waiter) }

func (w *waiter) wake() {
	select {
	case w.woken <- struct{}{}:
	default:
	}
}

// firstCost returns the cost of the key's first waiter, or 0 if nobody waits.
func (qs *waitQueues) firstCost(key memory.Key) int64 {
	s := qs.busyStripe(key)
	if s == nil {
		return 0
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if q := s.byKey[key]; q != nil {
		return q.first().cost
	}
	return 0
}

// join adds a caller to the end of the key's queue. It returns the total cost of the queue, the new
// waiter's included. The caller must call leave.
func (qs *waitQueues) join(key memory.Key, cost int64) (w *waiter, queueCost int64) {
	w = &waiter{key: key, woken: make(chan struct{}, 1)}
	s := qs.stripe(key)
	s.mu.Lock()
	defer s.mu.Unlock()
	q := s.byKey[key]
	if q == nil {
		if s.byKey == nil {
			s.byKey = map[memory.Key]*waitQueue{}
		}
		q = new(waitQueue)
		s.byKey[key] = q
		w.wake()
	}
	w.cost = min(cost, limits.MaxN) // a semaphore takes any cost; keep the sum from overflowing
	w.element = q.waiters.PushBack(w)
	q.cost += w.cost
	s.waiters.Add(1)
	return w, q.cost
}

// leave removes w and, if w was first, wakes the next waiter.
func (qs *waitQueues) leave(w *waiter) {
	s := qs.stripe(w.key)
	s.mu.Lock()
	defer s.mu.Unlock()
	q := s.byKey[w.key]
	wasFirst := q.first() == w
	q.waiters.Remove(w.element)
	q.cost -= w.cost
	s.waiters.Add(-1)
	if q.waiters.Len() == 0 {
		delete(s.byKey, w.key)
	} else if wasFirst {
		q.first().wake()
	}
}

// refundQueue returns the key of a second queue for key. Its callers wait for requests in flight to settle,
// since those may be refunded (provisional.go). Both queues are under one lock.
func refundQueue(key memory.Key) memory.Key { return key ^ 1<<63 }

// wake wakes the first waiter of the key's queue and of its refund queue.
func (qs *waitQueues) wake(key memory.Key) {
	s := qs.busyStripe(key)
	if s == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, q := range [...]*waitQueue{s.byKey[key], s.byKey[refundQueue(key)]} {
		if q != nil {
			q.first().wake()
		}
	}
}

// wakeAll wakes the first waiter of every key.
func (qs *waitQueues) wakeAll() {
	for i := range memory.Key(queueStripes) {
		s := qs.busyStripe(i)
		if s == nil {
			continue
		}
		s.mu.Lock()
		for _, q := range s.byKey {
			q.first().wake()
		}
		s.mu.Unlock()
	}
}
