package shed

import (
	"cmp"
	"time"
)

// A candidate is a waiter with the figures that decide its turn, in the order in which they are compared.
type candidate struct {
	waiter *waiter

	rank           int           // the higher priority goes first,
	clientInFlight int           // then the client with fewer in flight, so that a flood does not crowd others out,
	routeWork      time.Duration // then the route with less work in flight, so that a heavy one does not either,
	turn           time.Duration // then by the time of arrival, which is negated when the newest goes first
}

func (c *candidate) precedes(other *candidate) bool {
	return other.waiter == nil || cmp.Or(
		cmp.Compare(other.rank, c.rank), cmp.Compare(c.clientInFlight, other.clientInFlight),
		cmp.Compare(c.routeWork, other.routeWork), cmp.Compare(c.turn, other.turn),
	) < 0
}

// next returns the waiter to serve, or nil if no route that has waiters has room.
func (q *queue) next(now time.Duration) *waiter {
	var best candidate
	for r := range q.routes.all(false) {
		if r.hasRoom() {
			r.propose(&best, now)
		}
	}
	return best.waiter
}

// propose replaces best with the route's best waiter, if that one goes first.
//
// A lane is the route's waiters of one client and priority. The search stops at the first lane whose client
// has nothing in flight. So it looks at no more lanes than there are slots, however many clients wait.
func (r *route) propose(best *candidate, now time.Duration) {
	rank := Ranks - 1
	for r.lanes[rank].len == 0 {
		rank--
	}
	var work time.Duration
	if r.group != nil {
		work = time.Duration(2*r.flight.len+1) * r.normal // the waiter itself counts by half
	}
	newestFirst := r.pressure.newestFirst(r.group != nil && r.group.search.phase != growing, now)
	for lane := range r.lanes[rank].all(newestFirst) {
		w := lane.waiters.front.item
		c := candidate{waiter: w, rank: rank, clientInFlight: lane.client.inFlight, routeWork: work, turn: w.since}
		if newestFirst {
			w = lane.waiters.back.item
			c.waiter, c.turn = w, -w.since
		}
		if c.precedes(best) {
			*best = c
		}
		if c.clientInFlight == 0 {
			return
		}
	}
}
