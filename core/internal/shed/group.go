package shed

import (
	"cmp"
	"time"
)

const (
	// The trouble is over once no request has waited, or none has been lost, for calmTime.
	calmTime = 2 * time.Second

	// A request that takes stragglerFactor times as long as its group's others, such as a long poll, is
	// a straggler. It is not waiting for what they wait for, so it stops counting against the limit.
	stragglerFactor = 10
)

// A group is sick routes that share one limit on their requests in flight.
type group struct {
	members  list[route]
	inFlight int // the members' requests that are being timed
	founded  time.Duration
	apart    bool // it was split from another for one route, and takes no others

	search   search
	searched time.Duration // when the search began
	round    round
	changed  time.Duration // when the limit last moved by more than the factor band
	slowed   bool          // its requests are far slower than normal even without a queue
	pressure pressure

	recent   time.Duration // the mean latency of the latest answers
	overtook time.Duration // the latest start of a request that has ended
	sweptAt  time.Duration // when every member's stragglers were last dropped
	scoutAt  time.Duration // when to add a slot, unless a client is served first
}

func newGroup(limit float64, now time.Duration) *group {
	g := &group{founded: now, scoutAt: now + calmTime}
	g.restart(limit, now)
	return g
}

func (g *group) hasRoom() bool { return float64(g.inFlight) < g.search.limit }

// onlySuspected reports whether the search has been under way since the given time, and has neither found
// a queue nor seen a client lost.
func (g *group) onlySuspected(since time.Duration) bool {
	return g.searched <= since && !g.search.proven && g.pressure.lostAt == 0
}

func (g *group) addInFlight(n int, now time.Duration) {
	g.round.advance(g.inFlight, now)
	g.inFlight += n
}

// restart begins the search afresh, from the given limit.
func (g *group) restart(limit float64, now time.Duration) {
	g.search, g.searched, g.slowed = search{limit: limit}, now, false
	g.startRound(int(limit), now)
}

// startRound begins a round, which first lets so many answers pass unmeasured.
func (g *group) startRound(skip int, now time.Duration) {
	g.round = round{skip: skip, limit: g.search.limit, start: now, updated: now}
}

// record takes in a member's request that has ended, and reports whether that completes the round.
func (g *group) record(a answer, now time.Duration) bool {
	g.overtook, g.recent = max(g.overtook, a.start), cmp.Or(g.recent, a.latency)
	g.recent += (a.latency - g.recent) / minSamples
	if !a.lost {
		g.scoutAt = now + max(calmTime, 2*a.latency)
	}
	if float64(g.inFlight) > band*g.search.limit+1 { // a pile-up must drain before the limit can be judged
		g.round.skip = g.inFlight
	}
	if g.round.skip > 0 || a.normal == 0 {
		g.startRound(max(g.round.skip-1, 0), now)
		return false
	}
	return g.round.add(a, a.start >= g.changed, now)
}

// endRound moves the limit by what the round found, and starts the next.
func (g *group) endRound(now time.Duration) {
	result, before := g.round.result(now), g.search.limit
	if g.pressure.waiting == 0 { // the limit holds nobody back, so any excess of arrivals was chance
		result.demand = min(result.demand, 1)
	}
	g.slowed = g.search.phase == holding && min(result.stretch, g.search.base.stretch) > lateFactor*lateFactor
	g.search.step(result, g.members.len)
	skip := 0
	if limit := g.search.limit; max(limit/before, before/limit) > band {
		g.changed = now
		skip = min(int(limit), g.inFlight+g.pressure.waiting)
	}
	g.startRound(skip, now)
}

// dropStragglers stops counting a member's requests that have lasted far longer than others which began
// after them. In a stall nothing overtakes them, so they still count. A paused one is dropped sooner.
func (g *group) dropStragglers(r *route, now time.Duration) {
	longest := max(stragglerFactor*g.recent, shortMemory)
	for r.flight.len > 0 {
		s := r.flight.front.item
		age := now - s.start
		if drop := age > longest && s.start < g.overtook || s.paused && age > g.pauseGrace(); !drop {
			return
		}
		r.untime(s, now)
	}
}

// sweep drops the stragglers of every member of a full group, since a route on which nothing arrives
// is not reviewed. It does so only now and then, because there may be thousands of members.
func (g *group) sweep(now time.Duration) {
	if g.hasRoom() || now-g.sweptAt < lateSlack {
		return
	}
	g.sweptAt = now
	for r := range g.members.all(false) {
		g.dropStragglers(r, now)
	}
}

// pauseGrace is how long a paused request still counts against the limit: about as long as an answer takes.
func (g *group) pauseGrace() time.Duration { return min(g.recent, shortMemory) }

// scout adds a slot now and then while requests wait and no client is being served. Those in flight may
// hang for minutes after the cause has gone, and only a new one can show that it has.
func (g *group) scout(now time.Duration) {
	if g.pressure.waiting > 0 && now > g.scoutAt {
		g.scoutAt = now + calmTime
		g.search.limit++
	}
}
