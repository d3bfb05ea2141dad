package core

import (
	"container/list"
	"sync"
	"sync/atomic"

	"github.com/sluice/sluice/core/internal/limits"
	"github.com/sluice/sluice/core/internal/memory"
)

// waitQueues keeps this process's waiting callers in order, one waitQueue for each key. It is striped so that
// one key's waitQueue does not make every other key take a lock.
type waitQueues [32]queueStripe

type queueStripe struct {
	waiters atomic.Int32
	mu      sync.Mutex
	byKey   map[memory.Key]*waitQueue
}

type waitQueue struct {
	waiters list.List // of *waiter
	cost    int64     // of them all
}

// A waiter is a caller in a waitQueue. Only the first asks the store; it is woken when it becomes first,
// and when the answer may have changed.
type waiter struct {
	key     memory.Key
	cost    int64
	element *list.Element
	woken   chan struct{}
}

func (qs *waitQueues) stripe(key memory.Key) *queueStripe { return &qs[key%memory.Key(len(qs))] }

func (q *waitQueue) first() *waiter { return q.waiters.Front().Value.(*waiter) }

func (w *waiter) wake() {
	select {
	case w.woken <- struct{}{}:
	default:
	}
}

// firstCost returns the cost of the key's first waiter, or 0 if nobody waits.
func (qs *waitQueues) firstCost(key memory.Key) int64 {
	s := qs.stripe(key)
	if s.waiters.Load() == 0 {
		return 0
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if q := s.byKey[key]; q != nil {
		return q.first().cost
	}
	return 0
}

// join puts a caller at the end of the key's waitQueue, and returns the cost of the waitQueue with it.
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

func (qs *waitQueues) wake(key memory.Key) {
	s := qs.stripe(key)
	if s.waiters.Load() == 0 {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if q := s.byKey[key]; q != nil {
		q.first().wake()
	}
}

func (qs *waitQueues) wakeAll() {
	for i := range qs {
		s := &qs[i]
		s.mu.Lock()
		for _, q := range s.byKey {
			q.first().wake()
		}
		s.mu.Unlock()
	}
}
