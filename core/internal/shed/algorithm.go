package shed

import (
	"math"
	"time"
)

// A backend has a knee: the number of requests it can work on at once. Below the knee, more requests
// in flight give more answers a second at the same latency. Above it they only queue: the same
// answers a second, at a higher latency. The limit belongs a little above the knee.
//
// A healthy service has no limit. The algorithm only watches, until most requests run late. That
// may be overload, or a slower dependency with room to spare, and only an experiment can tell. So
// it sets a limit and moves it, one round of measurement at a time: down until throughput falls, or
// up until latency rises. By Little's law the knee is then the best throughput times the least
// latency. The limit is held there, checked now and then, and lifted once nobody is turned away.
type phase int

const (
	watching  phase = iota // no limit
	alarmed                // requests run late; a first, generous limit stops the pile-up
	shrinking              // halving the limit, to find the least latency
	growing                // raising the limit, to find the best throughput
	holding                // the limit is a little above the knee
)

const noLimit = 0

// Raising the alarm.
const (
	normalFall = 1.0 / 4     // the normal latency moves this share of the way to a lower sample,
	normalRise = 0.003       // but rises by at most this share, lest a creeping queue become normal
	usualGain  = 1.0 / 16    // how quickly the usual number in flight follows the present one,
	slowSample = time.Second // unless requests take this long, which makes samples too rare to smooth

	lateFactor   = 1.75 // a request is late after this many times the normal latency
	onTimeCredit = 2    // a late request scores 1 and one on time takes off this much,
	alarmScore   = 24   // so this score is reached when over two in three are late

	alarmHeadroom = 3  // the first limit is this many times the usual number in flight,
	alarmSlack    = 14 // and this many more
	chanceCrowd   = 7  // so many more than usual, in flight or queued, can be chance
	scouts        = 4  // get in past the first limit, in case those in flight are slow but in nobody's way;
	scoutsOnTime  = 8  // so many of them on time, in a row, show that the alarm was false
)

// Moving the limit.
const (
	headroom      = 1.5 // the limit over the knee: enough to keep the backend busy despite errors
	tightHeadroom = 1.1 // which it falls to when even an idle backend is too slow for some clients,
	lossPenalty   = 8   // by this many times their share;
	fewUseful     = 0.5 // but with less than this share served, there is little left to spare

	noQueue     = 1.2  // a latency within this factor of the least shows no queue
	rampSpan    = 1.3  // crowds must differ by this factor for their latencies to tell anything
	mixedOnTime = 0.25 // with more than this share on time, an alarm's rough reading tells nothing
	heldShare   = 0.87 // of the best throughput: a halved limit that gives less is below the knee,
	sureShare   = 0.95 // and so is one that gives less than this at a latency known to be the least
	drift       = 0.3  // a held limit is stale when latency over the least is this far below headroom,
	surge       = 1.5  // or this many times above it
	leap        = 4    // the limit's step, in place of 2, when the evidence is strong

	badNews   = 0.25 // of the first limit: the answers it takes to find a queue after an alarm,
	goodNews  = 0.5  // and to find none, since the quick requests end first
	longQueue = 4    // a queue is long from the limit divided by this

	firstGap = 8   // rounds between checks of a held limit,
	lastGap  = 128 // which doubles up to this while the checks agree

	shortBacklog = 500 * time.Millisecond // a backlog that is shrinking and clears this soon needs no limit

	calmTime     = 2 * time.Second // the limit is lifted after so long without a refusal,
	calmFactor   = 4               // and at least this many latencies
	steadyFactor = 24              // a higher latency becomes normal once the crowd has not grown for this many
	waitFactor   = 4               // while it holds, a request queues for at most this many latencies
)

// An algorithm decides the limit. Its methods need the gate's lock.
type algorithm struct {
	meter
	phase phase
	limit int

	normal time.Duration // the latency in good health; 0 until the first sample is in
	usual  float64       // the number in flight in good health
	score  int           // of late requests; after the alarm, of scouts on time

	content int  // answers in a row that still had a client
	repaced bool // judgePace has acted since the alarm

	top             reading // at the experiment's highest limit; while holding, a running mean
	least           reading // with no queue
	best            float64 // throughput
	gap, untilCheck int     // in rounds

	calm      reading // the first of a spell with no refusals but a latency above normal
	calmSince time.Duration
}

func (a *algorithm) hasRoom() bool {
	return a.limit == noLimit || a.flight.count < a.limit ||
		a.phase == alarmed && a.flight.count-a.flight.veterans < scouts
}

// patience is how long a request may queue. Under lasting overload a long wait is seldom rewarded.
func (a *algorithm) patience(rank int, maxWait time.Duration) time.Duration {
	if rank == topRank || a.phase != holding || a.isCalm() {
		return maxWait
	}
	return min(maxWait, max(waitFactor*a.recent, minRound))
}

func (a *algorithm) learnNormal(mean time.Duration) {
	if a.normal == 0 {
		a.normal = mean
	}
	if a.phase == watching || mean < a.normal {
		a.normal += time.Duration(min(normalFall*float64(mean-a.normal), normalRise*float64(a.normal)))
	}
	switch {
	case a.phase != watching || mean >= a.lateAfter():
	case mean > slowSample:
		a.usual = float64(a.flight.count + a.stragglers)
	default:
		a.usual += usualGain * min(float64(a.flight.count)-a.usual, a.usual+alarmSlack)
	}
}

// judgePace starts afresh, once, when stragglers have become the rule and no client minds. That is more
// likely slower work than a queue, and experiments from a limit that left them out would refuse it for minutes.
func (a *algorithm) judgePace(lost bool) {
	if a.content++; lost {
		a.content = 0
	}
	if !a.repaced && a.content >= minRoundSize && a.recent > slowSample && a.stragglers > 2*a.limit {
		a.repaced, a.top, a.least, a.ramp = true, reading{}, reading{}, ramp{}
		a.set(growing, 2*float64(a.flight.count+a.stragglers))
	}
}

func (a *algorithm) judgeOnTime(requests int) {
	if a.phase == watching {
		a.score = max(0, a.score-onTimeCredit*requests)
	}
}

func (a *algorithm) judgeLate(s *Slot) {
	if a.phase != watching {
		return
	}
	if a.score == 0 {
		a.ramp.onset = s.stamp
	}
	if a.score++; a.score == alarmScore {
		a.score, a.repaced, a.top, a.least, a.calm = 0, false, reading{}, reading{}, reading{}
		a.set(alarmed, max(float64(a.ramp.onset.crowd), alarmHeadroom*a.usual)+alarmSlack)
		a.startRamp(a.limit)
	}
}

func (a *algorithm) judgeScout(onTime bool) {
	if a.score++; !onTime {
		a.score = 0
	} else if a.score == scoutsOnTime {
		a.lift()
	}
}

// afterRound decides what to try next. Experiments cost answers, so they go on only while the limit
// is pressed: while it turns requests away, or has a long queue that is not shrinking.
func (a *algorithm) afterRound(r reading, queued int) {
	pressed := r.turnedAway || queued > a.limit/longQueue+chanceCrowd && !r.draining
	failing := r.useful < fewUseful && r.latency > 2*a.lateAfter().Seconds()
	backlog := seconds(float64(a.flight.count+queued) / r.throughput())
	switch {
	case r.draining && queued > 0 && !r.turnedAway && backlog < shortBacklog:
		a.lift() // it was a burst, and will be over sooner than a waiter's patience
	case a.phase == alarmed && pressed && r.latency < a.lateAfter().Seconds():
		// Only quick requests have ended, so there is no case yet for refusing any.
		if a.flight.count <= a.limit && a.now-a.ramp.onset.start > 2*a.stragglerAfter() {
			a.limit += a.limit / leap
		}
	case a.phase == alarmed && (pressed || failing):
		a.afterAlarm(r)
	case !pressed:
		a.afterCalm(r)
	case !r.tested(a.limit):
	case a.phase == shrinking:
		a.afterShrinking(r)
	case a.phase == growing:
		a.afterGrowing(r)
	default:
		a.afterHolding(r)
	}
}

// rampShowsNoQueue takes the pile-up itself as the first experiment. It reports whether requests
// turned late in the usual crowd, and took hardly longer in a larger one.
func (a *algorithm) rampShowsNoQueue(r reading) bool {
	if a.ramp.ended == 0 || float64(a.ramp.onset.crowd) > headroom*a.usual+chanceCrowd {
		return false
	}
	early := a.ramp.reading()
	span := r.crowd / early.crowd
	telling := span > rampSpan && r.crowd > float64(a.ramp.maxCrowd) && !early.hopeless()
	return telling && r.within(min(noQueue, math.Cbrt(span)), early)
}

// afterAlarm chooses the direction of the first experiment.
func (a *algorithm) afterAlarm(r reading) {
	a.gap = 1 // a limit found by growing from here may be far above the knee, so is checked at once
	limit := float64(a.limit)
	switch {
	case r.onTime > mixedOnTime: // a quick route has drowned out the slow one: take a full round first
		a.ramp = ramp{}
		a.set(growing, limit)
	case a.rampShowsNoQueue(r):
		a.least = r
		a.grow(r, leap)
	case a.ramp.ended > 0:
		a.set(shrinking, min(a.ramp.reading().crowd, limit/headroom))
	default:
		a.set(shrinking, min(r.crowd, limit)/headroom)
	}
}

// afterShrinking goes on down while throughput holds. Where it falls, the latency is the least.
func (a *algorithm) afterShrinking(r reading) {
	// A round that lost many more clients says little: its handlers may have cut their work short.
	if a.top.hopeless() || a.top.lostMoreThan(r) && a.least.answers == 0 {
		a.top, a.best = r, 0
	}
	agrees := r.within(noQueue, a.least) && a.least.within(noQueue, r)
	share := heldShare
	if agrees && a.gap >= firstGap && r.useful >= fewUseful {
		share = sureShare
	}
	held := r.throughput() >= share*a.best && r.latency > noQueue*a.normal.Seconds()
	if held && a.limit > 1 || r.hopeless() && a.limit > leap {
		a.shrink(r)
		return
	}
	if agrees {
		a.least, a.gap = a.least.blend(r), min(max(2*a.gap, firstGap), lastGap)
	} else {
		a.least, a.gap = r, firstGap
	}
	if agrees && a.top.within(a.headroom()-drift, a.least) || !agrees && a.top.within(noQueue+r.doubt+a.top.doubt, r) {
		a.grow(a.top, 2) // the whole experiment was below the knee
		return
	}
	a.hold(max(a.best, r.throughput()), headroom*a.top.crowd)
}

// afterGrowing goes on up while latency holds. Where it rises, the throughput is the best.
func (a *algorithm) afterGrowing(r reading) {
	if a.least.answers == 0 {
		a.least = r
		a.grow(r, 2)
		return
	}
	a.gap = min(a.gap, firstGap/2)
	if a.ramp.ended > 0 { // its slow requests have ended by now
		a.least = a.ramp.reading()
		a.ramp = ramp{}
	}
	if r.within(noQueue+r.doubt, a.least) {
		a.grow(r, leap)
		return
	}
	if r.lostMoreThan(a.top) {
		r = a.top
	}
	a.hold(max(r.throughput(), a.top.throughput()), float64(a.limit))
}

// afterHolding starts a new experiment when the latency no longer fits the limit, or a check is due.
func (a *algorithm) afterHolding(r reading) {
	a.top = a.top.blend(r)
	a.untilCheck--
	switch {
	case a.top.within(a.headroom()-drift, a.least):
		a.grow(r, headroom)
	case a.top.latency > surge*a.headroom()*a.least.latency || r.hopeless() && r.lostMoreThan(a.least):
		a.top, a.best, a.least = r, 0, reading{}
		a.shrink(r)
	case a.untilCheck <= 0:
		a.best = 0
		a.shrink(a.top)
	}
}

// afterCalm lifts the limit if latency is back to normal, or has stopped climbing and so is the new
// normal.
func (a *algorithm) afterCalm(r reading) {
	switch {
	case !a.isCalm() || !a.settled(a.limit):
	case r.latency < a.lateAfter().Seconds():
		a.lift()
	case a.calm.answers == 0 || a.calmSince < a.lastRefusal:
		a.calm, a.calmSince = r, a.now
	case a.now-a.calmSince < max(calmTime, steadyFactor*a.recent):
	case r.crowd > a.calm.crowd:
		a.calm, a.calmSince = r, a.now
	default:
		a.normal, a.usual = seconds(r.latency), r.crowd
		a.lift()
	}
}

func (a *algorithm) shrink(r reading) {
	a.best = max(r.throughput(), (a.best+r.throughput())/2)
	if r.hopeless() && a.limit > leap {
		a.set(shrinking, float64(max(a.limit/leap, leap)))
	} else {
		a.set(shrinking, float64(a.limit/2))
	}
}

// grow raises the limit by up to the given factor, but not far beyond what the arrivals can use.
func (a *algorithm) grow(r reading, factor float64) {
	a.top = r
	if a.phase != shrinking && !a.least.within(noQueue+r.doubt, r) {
		a.least = r // the service has become quicker
	}
	if a.headroom() == tightHeadroom { // an overshoot would lose the clients still served
		factor = headroom
	}
	a.set(growing, r.crowd*max(headroom, min(factor, headroom*r.demand)))
}

func (a *algorithm) hold(throughput, most float64) {
	a.set(holding, min(a.headroom()*throughput*a.least.latency, most))
	a.top, a.untilCheck = a.least, a.gap
	a.top.crowd, a.top.latency = float64(a.limit), a.headroom()*a.least.latency
}

func (a *algorithm) set(p phase, limit float64) {
	a.phase, a.limit = p, int(math.Ceil(min(max(limit, 1), math.MaxInt32)))
	if p == shrinking || p == holding {
		a.ramp = ramp{}
	}
	a.settle()
}

func (a *algorithm) lift() { a.phase, a.limit, a.score = watching, noLimit, 0 }

func (a *algorithm) headroom() float64 {
	if a.least.useful < fewUseful {
		return headroom
	}
	return max(headroom-lossPenalty*(1-a.least.useful), tightHeadroom)
}

func (a *algorithm) lateAfter() time.Duration { return time.Duration(lateFactor * float64(a.normal)) }

func (a *algorithm) isCalm() bool {
	return a.lastRefusal == 0 || a.now-a.lastRefusal > max(calmTime, calmFactor*a.recent)
}
