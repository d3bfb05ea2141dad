package overloadsim

import "time"

// A timeline is a binary heap with the earliest entry first. It is the simulation's inner loop, in
// which container/heap would allocate for every request.
type timeline[T any] []entry[T]

type entry[T any] struct {
	at   time.Duration
	what T
}

func (t *timeline[T]) push(at time.Duration, what T) {
	*t = append(*t, entry[T]{at, what})
	for h, i := *t, len(*t)-1; h[i].at < h[(i-1)/2].at; i = (i - 1) / 2 {
		h[i], h[(i-1)/2] = h[(i-1)/2], h[i]
	}
}

func (t *timeline[T]) pop() entry[T] {
	h := *t
	first, last := h[0], len(h)-1
	h[0], *t = h[last], h[:last]
	for i, child := 0, 1; child < last; i, child = child, 2*child+1 {
		if child+1 < last && h[child+1].at < h[child].at {
			child++
		}
		if h[i].at <= h[child].at {
			break
		}
		h[i], h[child] = h[child], h[i]
	}
	return first
}
