package shed

import (
	"container/list"
	"context"
)

// A Priority ranks requests: under overload the lowest is refused first.
type Priority int

// The priorities, lowest first.
const (
	Low Priority = iota
	Normal
	High
)

// A waiter is a request in the queue.
type waiter struct {
	ctx      context.Context
	priority Priority
	place    *list.Element // nil once it has left the queue
	verdict  chan *Slot    // buffered; nil is a refusal
}

// A queue serves the highest priority first, and within a priority the newest request first.
// Under overload some requests must fail, and the newest has the most of its client's patience left.
type queue struct {
	lanes  [High + 1]list.List // oldest at the front
	length int
}

func (q *queue) push(w *waiter) {
	w.place = q.lanes[w.priority].PushBack(w)
	q.length++
}

func (q *queue) remove(w *waiter) {
	q.lanes[w.priority].Remove(w.place)
	w.place = nil
	q.length--
}

// first returns the waiter to serve next. The queue must not be empty.
func (q *queue) first() *waiter {
	p := High
	for q.lanes[p].Len() == 0 {
		p--
	}
	return q.lanes[p].Back().Value.(*waiter)
}

// last returns the waiter that would be served last. The queue must not be empty.
func (q *queue) last() *waiter {
	p := Low
	for q.lanes[p].Len() == 0 {
		p++
	}
	return q.lanes[p].Front().Value.(*waiter)
}
