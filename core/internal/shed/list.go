package shed

import "iter"

// A list is doubly linked through links that its items hold, so that joining one allocates nothing.
// The zero list is empty.
type list[T any] struct {
	front, back *link[T]
	len         int
}

// A link is an item's place in one list.
type link[T any] struct {
	item       *T
	prev, next *link[T]
}

func (l *list[T]) pushBack(e *link[T], item *T) {
	e.item, e.prev, e.next = item, l.back, nil
	if l.back == nil {
		l.front = e
	} else {
		l.back.next = e
	}
	l.back = e
	l.len++
}

func (l *list[T]) remove(e *link[T]) {
	if e.prev == nil {
		l.front = e.next
	} else {
		e.prev.next = e.next
	}
	if e.next == nil {
		l.back = e.prev
	} else {
		e.next.prev = e.prev
	}
	e.prev, e.next = nil, nil
	l.len--
}

// all yields the items from the front, or else backward. The list must not change meanwhile.
func (l *list[T]) all(backward bool) iter.Seq[*T] {
	return func(yield func(*T) bool) {
		e := l.front
		if backward {
			e = l.back
		}
		for e != nil && yield(e.item) {
			if backward {
				e = e.prev
			} else {
				e = e.next
			}
		}
	}
}
