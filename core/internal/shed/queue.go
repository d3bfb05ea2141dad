package shed

import (
	"context"
	"time"
)

// Ranks is the number of priorities.
const Ranks = 3

// A queue holds the requests that found no room. Waiters that are alike in route, client and priority
// form a lane, so that choosing the next one compares lanes and not every waiter.
type queue struct {
	len     int
	byRank  [Ranks]list[waiter] // oldest first
	routes  list[route]         // those that have waiters
	lanes   map[laneID]*lane
	clients map[string]*client
}

// A waiter is a request in the queue.
type waiter struct {
	ctx     context.Context
	lane    *lane
	since   time.Duration
	queued  bool       // false once it has left
	verdict chan *Slot // buffered; nil is a refusal

	inRank, inLane link[waiter]
}

// A client counts one key's requests that wait, or that waited and are now in flight.
type client struct {
	key               string
	waiting, inFlight int
}

type laneID struct {
	route  *route
	client *client
	rank   int
}

type lane struct {
	laneID
	waiters list[waiter] // oldest first
	inRoute link[lane]
}

// routeLanes is one route's part of the queue.
type routeLanes struct {
	waiting   int
	pressure  *pressure         // of the limit that its waiters wait for: its group's, or else atCeiling
	atCeiling *pressure         // of the gate's ceiling
	lanes     [Ranks]list[lane] // the one that was last added to is at the back
	inQueue   link[route]
}

func newQueue() queue { return queue{lanes: map[laneID]*lane{}, clients: map[string]*client{}} }

func (q *queue) push(ctx context.Context, r *route, key string, rank int, now time.Duration) *waiter {
	c := q.clients[key]
	if c == nil {
		c = &client{key: key}
		q.clients[key] = c
	}
	id := laneID{r, c, rank}
	l := q.lanes[id]
	if l == nil {
		l = &lane{laneID: id}
		q.lanes[id] = l
	} else {
		r.lanes[rank].remove(&l.inRoute)
	}
	r.lanes[rank].pushBack(&l.inRoute, l)
	if r.waiting == 0 {
		q.routes.pushBack(&r.inQueue, r)
	}
	w := &waiter{ctx: ctx, lane: l, since: now, queued: true, verdict: make(chan *Slot, 1)}
	l.waiters.pushBack(&w.inLane, w)
	q.byRank[rank].pushBack(&w.inRank, w)
	q.count(l, 1)
	return w
}

func (q *queue) remove(w *waiter) {
	l := w.lane
	w.queued = false
	q.count(l, -1)
	q.byRank[l.rank].remove(&w.inRank)
	if l.waiters.remove(&w.inLane); l.waiters.len == 0 {
		l.route.lanes[l.rank].remove(&l.inRoute)
		delete(q.lanes, l.laneID)
	}
	if l.route.waiting == 0 {
		q.routes.remove(&l.route.inQueue)
	}
	q.forgetIfIdle(l.client)
}

func (q *queue) count(l *lane, n int) {
	q.len += n
	l.client.waiting += n
	l.route.waiting += n
	l.route.pressure.waiting += n
}

func (q *queue) forgetIfIdle(c *client) {
	if c.waiting == 0 && c.inFlight == 0 {
		delete(q.clients, c.key)
	}
}

// last returns the waiter to refuse when the queue is too long: the oldest of the lowest priority.
func (q *queue) last() *waiter {
	rank := 0
	for q.byRank[rank].len == 0 {
		rank++
	}
	return q.byRank[rank].front.item
}
