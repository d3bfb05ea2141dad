package shed

import (
	"slices"
	"time"
)

const (
	// A group's first limit is firstHeadroom times what its routes usually have in flight, plus firstSlack.
	// Few pools are larger than that, so it stops the pile-up without leaving them idle.
	firstHeadroom = 3
	firstSlack    = 14

	// Once no request has waited for newNormalTime, a member's slower pace does no harm and becomes normal.
	newNormalTime = 30 * time.Second

	// A route that is slowerFactor times as slow as the rest of its group may wait for something else.
	slowerFactor = 3
)

// groups decides which routes share a limit. Nothing tells it what a route depends on, so it goes by
// evidence:
//
//	join    a route that falls sick joins a group that fell sick at about the same time, or founds one
//	split   a member that is far slower than the rest, and needs many slots, gets its own group
//	leave   a member leaves when it is well again, or has become slower without harm
//
// There is seldom more than one group.
type groups []*group

// membership is a route's part in a group.
type membership struct {
	group  *group // nil while the route is healthy
	former *group // the one that it last left
	member link[route]
	joined time.Duration
	tally  tally // since it joined
}

// A tally counts a member's requests.
type tally struct {
	arrived, ended float64
	busy           float64 // seconds in flight, summed over requests
}

func (t tally) latency() float64 { return t.busy / (t.ended + 1) }

// need is proportional to the slots that it would take to serve every arrival.
func (t tally) need() float64 { return t.arrived * t.latency() }

// join puts a route that has fallen sick under a limit.
func (gs *groups) join(r *route, now time.Duration) {
	// A route that was still on time well after a group fell sick does not share that group's trouble.
	same := slices.IndexFunc(*gs, func(g *group) bool { return !g.apart && r.onTimeAt < g.founded+longMemory })
	var g *group
	switch {
	case slices.Contains(*gs, r.former):
		g = r.former
	case same >= 0:
		g = (*gs)[same]
	default:
		g = newGroup(firstSlack, now)
	}
	returning := g == r.former
	gs.move(r, g, now)
	if g.search.proven || returning {
		return // the limit rests on a measurement, or already allows for this route
	}
	allowance := firstHeadroom * r.usual
	if r.normal == 0 { // for all that is known, its present crowd is the usual one
		allowance = max(allowance, float64(r.flight.len))
	}
	if g.search.limit += allowance; allowance > 1 {
		g.startRound(int(g.search.limit), now)
	}
}

// move takes a route, with its requests, out of its group and into another. Either may be nil.
func (gs *groups) move(r *route, to *group, now time.Duration) {
	r.advance(now)
	if from := r.group; from != nil {
		from.members.remove(&r.member)
		from.addInFlight(-r.flight.len, now)
		if from.members.len == 0 {
			*gs = slices.DeleteFunc(*gs, func(g *group) bool { return g == from })
		}
	}
	r.pressure.waiting -= r.waiting
	r.membership, r.pressure = membership{group: to, former: r.group, joined: now}, r.atCeiling
	if to != nil {
		if to.members.len == 0 {
			*gs = append(*gs, to)
		}
		to.members.pushBack(&r.member, r)
		to.addInFlight(r.flight.len, now)
		r.pressure = &to.pressure
	}
	r.pressure.waiting += r.waiting
}

// review brings a member's group up to the present, and lets the member leave if it no longer needs the limit.
//
// Being on time is not enough while requests wait: in a spike that is just what the limit achieves. But
// a member that runs at its normal pace, in a group that is slow even without a queue, is not held up by
// what holds up the others.
func (gs *groups) review(r *route, now time.Duration) {
	g := r.group
	g.dropStragglers(r, now)
	g.sweep(now)
	g.scout(now)
	var calm time.Duration
	if g.pressure.waiting == 0 {
		calm = now - g.pressure.waitedAt
	}
	over := calm > calmTime || g.pressure.entered == 0
	normalPace := float64(r.recent-time.Millisecond) < lateFactor*float64(r.normal) // the millisecond is for jitter
	switch {
	case r.late < 1-sickShare && (over || g.slowed && normalPace && g.members.len > 1):
		gs.move(r, nil, now)
	case min(calm, now-r.joined) > newNormalTime:
		r.acceptPace(now)
		gs.move(r, nil, now)
	}
}

// record takes in a member's answer.
func (gs *groups) record(r *route, a answer, now time.Duration) {
	r.tally.ended++
	if g := r.group; g.record(a, now) && !gs.split(g, now) {
		g.endRound(now)
	}
}

// split gives a member a group of its own if it is far slower than the others, and needs a large
// share of the slots. No one limit suits both. It reports whether there was such a member.
func (gs *groups) split(g *group, now time.Duration) bool {
	var others tally
	var needs float64
	neediest := g.members.front.item
	for r := range g.members.all(false) {
		r.advance(now)
		others.busy, others.ended, needs = others.busy+r.tally.busy, others.ended+r.tally.ended, needs+r.tally.need()
		if r.tally.need() > neediest.tally.need() {
			neediest = r
		}
	}
	own := neediest.tally
	others.busy, others.ended = others.busy-own.busy, others.ended-own.ended
	// A heavy query on the same pool is slower than the rest too, but seldom takes a second or more.
	slow := max(slowerFactor*others.latency(), longRound.Seconds()/2)
	measured := others.ended >= minSamples && own.busy >= minSamples/2*slow
	if !measured || own.latency() < slow || own.need() < needs/slowerFactor {
		return false
	}
	apart := newGroup(max(float64(neediest.flight.len), firstHeadroom*neediest.usual)+firstSlack, now)
	apart.apart = true
	gs.move(neediest, apart, now)
	g.restart(min(g.search.limit, float64(max(g.inFlight, 2))), now)
	return true
}
