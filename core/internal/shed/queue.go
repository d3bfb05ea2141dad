package shed

import (
	"container/list"
	"context"
)

// A request's rank is its core.Priority counted from 0. Under overload the lowest is refused first.
const topRank = 2

// A waiter is a request in the queue.
type waiter struct {
	ctx     context.Context
	rank    int
	place   *list.Element // nil once it has left the queue
	verdict chan *Slot    // buffered; nil is a refusal
}

// A queue serves the highest priority first, and within a priority the newest request first.
// Under overload some requests must fail, and the newest has the most of its client's patience left.
type queue struct {
	lanes  [topRank + 1]list.List // oldest at the front
	length int
}

func (q *queue) push(w *waiter) {
	w.place = q.lanes[w.rank].PushBack(w)
	q.length++
}

func (q *queue) remove(w *waiter) {
	q.lanes[w.rank].Remove(w.place)
	w.place = nil
	q.length--
}

// first returns the waiter to serve next. The queue must not be empty.
func (q *queue) first() *waiter {
	p := topRank
	for q.lanes[p].Len() == 0 {
		p--
	}
	return q.lanes[p].Back().Value.(*waiter)
}

// last returns the waiter that would be served last. The queue must not be empty.
func (q *queue) last() *waiter {
	p := 0
	for q.lanes[p].Len() == 0 {
		p++
	}
	return q.lanes[p].Front().Value.(*waiter)
}
