package core

import (
	"container/list"
	"sync"
	"sync/atomic"

	"github.com/sluice/sluice/core/internal/limits"
	"github.com/sluice/sluice/core/internal/memory"
)

// lines keeps this process's waiting callers in order, one line for each key. It is striped so that
// one key's line does not make every other key take a lock.
type lines [32]lineStripe

type lineStripe struct {
	waiters atomic.Int32
	mu      sync.Mutex
	byKey   map[memory.Key]*line
}

type line struct {
	waiters list.List // of *waiter
	cost    int64     // of them all
}

// A waiter is a caller in a line. Only the first asks the store; it is woken when it becomes first,
// and when the answer may have changed.
type waiter struct {
	key   memory.Key
	cost  int64
	place *list.Element
	woken chan struct{}
}

func (ls *lines) stripe(key memory.Key) *lineStripe { return &ls[key%memory.Key(len(ls))] }

func (ln *line) first() *waiter { return ln.waiters.Front().Value.(*waiter) }

func (w *waiter) wake() {
	select {
	case w.woken <- struct{}{}:
	default:
	}
}

// firstCost returns the cost of the key's first waiter, or 0 if nobody waits.
func (ls *lines) firstCost(key memory.Key) int64 {
	s := ls.stripe(key)
	if s.waiters.Load() == 0 {
		return 0
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if ln := s.byKey[key]; ln != nil {
		return ln.first().cost
	}
	return 0
}

// join puts a caller at the end of the key's line, and returns the cost of the line with it.
func (ls *lines) join(key memory.Key, cost int64) (w *waiter, lineCost int64) {
	w = &waiter{key: key, woken: make(chan struct{}, 1)}
	s := ls.stripe(key)
	s.mu.Lock()
	defer s.mu.Unlock()
	ln := s.byKey[key]
	if ln == nil {
		if s.byKey == nil {
			s.byKey = map[memory.Key]*line{}
		}
		ln = new(line)
		s.byKey[key] = ln
		w.wake()
	}
	w.cost = min(cost, limits.MaxN) // a semaphore takes any cost; keep the sum from overflowing
	w.place = ln.waiters.PushBack(w)
	ln.cost += w.cost
	s.waiters.Add(1)
	return w, ln.cost
}

func (ls *lines) leave(w *waiter) {
	s := ls.stripe(w.key)
	s.mu.Lock()
	defer s.mu.Unlock()
	ln := s.byKey[w.key]
	wasFirst := ln.first() == w
	ln.waiters.Remove(w.place)
	ln.cost -= w.cost
	s.waiters.Add(-1)
	if ln.waiters.Len() == 0 {
		delete(s.byKey, w.key)
	} else if wasFirst {
		ln.first().wake()
	}
}

func (ls *lines) wake(key memory.Key) {
	s := ls.stripe(key)
	if s.waiters.Load() == 0 {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if ln := s.byKey[key]; ln != nil {
		ln.first().wake()
	}
}

func (ls *lines) wakeAll() {
	for i := range ls {
		s := &ls[i]
		s.mu.Lock()
		for _, ln := range s.byKey {
			ln.first().wake()
		}
		s.mu.Unlock()
	}
}
