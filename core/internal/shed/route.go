package shed

import "time"

const (
	// A request is late after lateFactor times its route's normal latency, plus lateSlack. The slack
	// keeps a hiccup of the scheduler from looking like a tenfold slowdown of a quick route.
	lateFactor = 2.0
	lateSlack  = 50 * time.Millisecond

	// A route is sick once more than sickShare of its requests are late, and well again once as many are
	// on time. The share is high so that a route which often hits a cache is left alone.
	sickShare = 0.75

	// A recent figure rests on the last minSamples requests or, if those are rare, on the last shortMemory.
	minSamples  = 16.0
	shortMemory = 500 * time.Millisecond
	// What is usual rests on the last longMemory.
	longMemory = 5 * time.Second

	// normalDoubles is the least time in which the normal latency doubles, so that a queue which builds
	// slowly does not become normal.
	normalDoubles = time.Minute

	// minPatience is how long any client waits. One that hangs up sooner was not driven to it.
	minPatience = 100 * time.Millisecond
)

// A route is work that is alike, and what is known of its health.
type route struct {
	name    string
	held    int // slots not yet given back
	refused uint64

	flight   list[Slot]    // the slots that are being timed, oldest first
	unjudged *link[Slot]   // the oldest of them not yet found late
	prompt   int           // how many of them are not yet found late
	updated  time.Duration // up to when advance has added up the time in flight

	normal    time.Duration // the mean latency in good health; 0 while that is unknown
	lateAfter time.Duration
	usual     float64 // the mean number in flight in good health
	window    window

	arrivedAt time.Duration
	weight    float64       // of one request in the two figures below: the more, the rarer requests are
	late      float64       // the recent share of requests that ran late
	judgedAt  time.Duration // when a request last counted towards that
	recent    time.Duration // the recent mean latency of those that were not lost
	onTimeAt  time.Duration // the start of the latest request that ended on time

	membership
	routeLanes
}

// A window measures a route's mean latency by Little's law: the time that requests spent in flight,
// divided by how many ended. A mean of those that have ended would miss the slow ones while load rises.
type window struct {
	start time.Duration
	busy  time.Duration // summed over requests, each until it ends or is found late
	ended float64
}

// An answer is how one request ended.
type answer struct {
	start, latency time.Duration
	normal         time.Duration // its route's
	waited         time.Duration // in the queue, before it started
	failed         bool          // the work said that it did not succeed
	clientGone     bool
	lost           bool // one of those two, after long enough for a queue to be the cause
}

func newRoute(name string, atCeiling *pressure, now time.Duration) *route {
	return &route{name: name, updated: now, arrivedAt: now, window: window{start: now}, routeLanes: routeLanes{pressure: atCeiling, atCeiling: atCeiling}}
}

func (r *route) hasRoom() bool { return r.group == nil || r.group.hasRoom() }

// arrive notes a request, whether or not it will be admitted.
func (r *route) arrive(now time.Duration) {
	r.weight = min(max(float64(now-r.arrivedAt)/float64(shortMemory), 1/minSamples), 1)
	r.arrivedAt = now
	if r.group != nil {
		r.tally.arrived++
		r.group.round.arrived += r.normal.Seconds()
	}
}

// begin starts to time a request.
func (r *route) begin(s *Slot, now time.Duration) {
	r.advance(now)
	s.start, s.timed, s.judged = now, true, false
	r.flight.pushBack(&s.link, s)
	if r.prompt++; r.unjudged == nil {
		r.unjudged = &s.link
	}
	if r.group != nil {
		r.group.addInFlight(1, now)
	}
}

// untime stops timing a request, if it is being timed.
func (r *route) untime(s *Slot, now time.Duration) {
	if !s.timed {
		return
	}
	r.advance(now)
	if r.unjudged == &s.link {
		r.unjudged = s.link.next
	}
	if !s.judged {
		r.prompt--
	}
	r.flight.remove(&s.link)
	s.timed = false
	if r.group != nil {
		r.group.addInFlight(-1, now)
	}
}

// advance adds up the time in flight. It must precede each change in the number in flight.
func (r *route) advance(now time.Duration) {
	r.window.busy += time.Duration(r.prompt) * (now - r.updated)
	if r.group != nil {
		r.tally.busy += float64(r.flight.len) * (now - r.updated).Seconds()
	}
	r.updated = now
}

// end stops timing a request that has ended, and learns from it.
//
// Work that failed or was declined before it could have been in a queue says nothing of what the route
// waits for, so telling is false and there is no answer. Otherwise a client could hide an overload behind
// invalid requests, or feign one by hanging up.
func (r *route) end(s *Slot, clientGone bool, now time.Duration) (a answer, telling bool) {
	r.untime(s, now)
	latency := now - s.start
	late := r.normal > 0 && latency > r.lateAfter
	lost := (s.failed || clientGone) && (late || latency > r.leastPatience(clientGone))
	switch {
	case lost:
		r.pressure.lose(now)
	case s.failed || s.declined && !late && latency <= minPatience:
		r.window.busy = max(r.window.busy-latency, 0)
		return answer{}, false
	default:
		r.recent += time.Duration(r.weight * float64(latency-r.recent))
		if !late {
			r.onTimeAt = max(r.onTimeAt, s.start)
		}
	}
	if !s.judged {
		r.judge(late || lost, now)
	}
	return answer{s.start, latency, r.normal, s.waited, s.failed, clientGone, lost}, true
}

// leastPatience returns how long a request must have lasted for its loss to count. A client that hangs up
// sooner than the route's answers come was not driven to it.
func (r *route) leastPatience(clientGone bool) time.Duration {
	if clientGone {
		return max(minPatience, r.recent)
	}
	return minPatience
}

// judgeInFlight finds the requests that are late already, since in a stall none ends. One whose client
// has gone counts as late, which is all there is to go by in a process that starts during a stall.
func (r *route) judgeInFlight(now time.Duration) {
	for ; r.unjudged != nil; r.unjudged = r.unjudged.next {
		s := r.unjudged.item
		age := now - s.start
		if late := r.normal > 0 && age > r.lateAfter || age > r.leastPatience(true) && s.ctx.Err() != nil; !late {
			return
		}
		r.advance(now)
		s.judged = true
		r.prompt--
		if !s.paused {
			r.judge(true, now)
		}
	}
}

// forgetIfQuiet makes a route well again once it has long been idle. Its last requests say nothing of the next.
func (r *route) forgetIfQuiet(now time.Duration) {
	if r.flight.len == 0 && now-r.judgedAt > newNormalTime {
		r.late = 0
	}
}

// judge counts one request as late or on time.
func (r *route) judge(late bool, now time.Duration) {
	r.late, r.judgedAt = r.late*(1-r.weight), now
	if late {
		r.late += r.weight
	} else if r.late < 1e-9 {
		r.late = 0 // left to shrink, it would become a subnormal float, whose arithmetic is very slow
	}
	w := &r.window
	if w.ended++; (w.ended >= minSamples || r.prompt == 0) && (r.normal == 0 || now-w.start >= shortMemory) {
		r.learn(now)
	}
}

// learn ends the window, and moves what is normal towards what it measured. While the route is in a
// group, what is normal stays as it was.
func (r *route) learn(now time.Duration) {
	w := r.window
	r.window = window{start: now}
	elapsed, latency, normal := float64(max(now-w.start, 1)), max(float64(w.busy)/w.ended, 1), float64(r.normal)
	if r.normal == 0 {
		normal = latency
	}
	if r.group == nil {
		normal += min((latency-normal)*min(w.ended/minSamples, 1)/4, normal*elapsed/float64(normalDoubles))
		r.usual += (w.ended/elapsed*normal - r.usual) * min(elapsed/float64(longMemory), 1)
	}
	r.normal, r.lateAfter = time.Duration(normal), time.Duration(lateFactor*normal)+lateSlack
}

// acceptPace forgets what was normal, so that the route's present pace becomes so.
func (r *route) acceptPace(now time.Duration) {
	r.normal, r.usual, r.late, r.window = 0, float64(r.flight.len), 0, window{start: now}
}
