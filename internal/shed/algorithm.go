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
// it sets a limit and moves it, one round of measurement at a time: down until goodput falls, or up
// until latency rises. By Little's law the knee is then the best goodput times the least latency.
// The limit is held there, checked now and then, and lifted once nobody is being turned away.
type phase int

const (
	watching  phase = iota // no limit
	alarmed                // requests run late; a first, generous limit stops a pile-up
	shrinking              // halving the limit, to find the latency without a queue
	growing                // raising the limit, to find the best goodput
	holding                // the limit is a little above the knee
)

const noLimit = 0

// What is worth measuring.
const (
	instant     = time.Millisecond       // an answer this quick, such as a 429, has met no backend
	minLatency  = 3 * time.Millisecond   // below this, latency is neither good news nor bad
	minPatience = 100 * time.Millisecond // a client that hangs up sooner was not driven to it

	// A straggler, such as a stream or a long poll, stops counting against the limit. It is older
	// than stragglerAge, and than stragglerFactor times the mean of about recentWindow latencies.
	stragglerAge    = 2 * time.Second
	stragglerFactor = 10
	recentWindow    = 16
)

// Raising the alarm.
const (
	sampleSize   = 32       // requests timed for one estimate of the normal latency
	sampleQuorum = 24       // of which so many must have ended
	normalFall   = 1.0 / 4  // the estimate moves this share of the way to a lower sample,
	normalRise   = 0.003    // but rises by at most this share, lest a creeping queue become normal
	usualGain    = 1.0 / 16 // how quickly the usual number in flight follows the present one

	lateFactor   = 1.75 // times the normal latency: a request that takes longer is late
	onTimeCredit = 2    // a late request scores 1 and one on time takes off this much
	alarmScore   = 32   // is then reached only when more than two in three are late

	alarmHeadroom = 3  // the first limit is this many times the usual number in flight,
	alarmSlack    = 16 // and this many more
	scouts        = 8  // get in whatever the first limit; if as many are on time, the alarm was false
)

// Measuring a round.
const (
	minRound       = 50 * time.Millisecond // shorter would measure the scheduler's hiccups
	minRoundSize   = 12                    // answers
	maxUncertainty = 0.06                  // it ends when its relative standard error is below this,
	longRound      = 2 * time.Second       // or after this long, and at least two latencies
	fullShare      = 0.8                   // of the limit: with fewer in flight, the round did not test it
	minUseful      = 0.05                  // the floor of a reading's useful share, which is a divisor
)

// Moving the limit.
const (
	headroom      = 1.5  // the limit over the knee: enough to keep the backend busy despite errors
	tightHeadroom = 1.2  // the same when even an idle backend is too slow for some clients,
	tightUseful   = 0.98 // that is, when it satisfies less than this share of them

	heldShare = 0.87 // of the best goodput: a halved limit that gives less is below the knee
	noQueue   = 1.2  // a cost within this factor of the least shows no queue
	drift     = 0.3  // a held limit is stale when its cost, in least costs, is this far below the
	surge     = 1.5  // headroom, or this many times above it
	leap      = 4    // the limit's step when the evidence is strong

	firstGap = 8   // rounds between checks of a held limit,
	lastGap  = 128 // which doubles up to this while the checks agree

	calmTime   = 2 * time.Second // the limit is lifted after so long without a refusal,
	calmFactor = 4               // and at least this many latencies
	waitFactor = 4               // until then a request queues for at most this many latencies
)

// An algorithm decides the limit. Its methods need the gate's lock.
type algorithm struct {
	now    time.Duration
	phase  phase
	limit  int
	flight flight
	recent time.Duration // the mean of the latest latencies

	sample sample
	normal time.Duration // the latency in good health; 0 until the first sample is in
	usual  float64       // the number in flight in good health
	score  int
	onset  stamp // of the request with which the score began to climb

	round, early    round   // early: the requests of an alarm that met the smaller crowd
	split           int     // the largest such crowd
	settling        bool    // the round waits until the requests of the last limit have left
	top             reading // at the highest limit of this experiment, or smoothed while holding
	best            float64 // goodput
	least           reading // with no queue
	gap, untilCheck int

	lastRefusal time.Duration
	calm        reading // the start of a calm spell at a latency above normal
	calmSince   time.Duration
}

func (a *algorithm) hasRoom() bool {
	return a.limit == noLimit || a.flight.count < a.limit ||
		a.phase == alarmed && a.flight.count-a.flight.veterans < scouts
}

// patience is how long a request may queue. Under lasting overload a long wait is seldom rewarded.
func (a *algorithm) patience(priority Priority, maxWait time.Duration) time.Duration {
	if priority == High || a.phase != holding || a.calmAfter(a.lastRefusal) {
		return maxWait
	}
	return min(maxWait, max(waitFactor*a.recent, minRound))
}

func (a *algorithm) turnedAway() { a.round.turnedAway, a.lastRefusal = true, a.now }

func (a *algorithm) admit(s *Slot) {
	a.flight.add(s, a.now)
	a.sample.offer(s)
}

// advance moves the clock, and with it everything that depends on a request's age.
func (a *algorithm) advance(now time.Duration) {
	a.now = max(a.now, now)
	for a.normal > 0 && a.flight.unjudged != nil && a.now-a.flight.unjudged.start > a.lateAfter() {
		late, onTime := a.flight.nextLate()
		a.judgeLate(late)
		a.judgeOnTime(onTime)
	}
	for a.recent > 0 && a.flight.oldest != nil && a.now-a.flight.oldest.start > a.stragglerAfter() {
		a.sample.drop(a.flight.oldest)
		a.flight.remove(a.flight.oldest, false)
	}
	if a.phase != watching && a.flight.count == 0 && a.calmAfter(a.lastRefusal) {
		a.lift()
	}
}

// finish learns what it can from the end of a request.
func (a *algorithm) finish(s *Slot, how ending, queueing bool) {
	latency, straggler := a.now-s.start, !s.listed
	telling := how == answered && latency > instant || how == hungUp && latency >= minPatience
	timed := telling && latency > minLatency
	onTime := timed && latency <= a.lateAfter()
	if !straggler {
		a.judgeOnTime(a.flight.remove(s, onTime))
	}
	if !timed {
		a.sample.drop(s)
	} else if mean, done := a.sample.finish(s, a.now); done {
		a.learnNormal(mean)
	}
	// A straggler that others have overtaken is no sign of a queue.
	if !telling || straggler && s.number < a.flight.overtaker {
		return
	}
	if !straggler {
		a.flight.overtaker = max(a.flight.overtaker, s.number)
	}
	if a.recent == 0 {
		a.recent = latency
	}
	a.recent += (min(latency, a.stragglerAfter()) - a.recent) / recentWindow

	if a.phase == alarmed && onTime && s.crowd > a.limit && s.number > a.flight.mark {
		if a.score -= alarmScore / scouts; a.score <= 0 {
			a.lift()
		}
	}
	if a.phase != watching {
		a.measure(s, latency, how == hungUp, queueing)
	}
}

func (a *algorithm) learnNormal(mean time.Duration) {
	if a.normal == 0 {
		a.normal = mean
	}
	a.normal += time.Duration(min(normalFall*float64(mean-a.normal), normalRise*float64(a.normal)))
	if a.phase == watching && mean < a.lateAfter() {
		a.usual += usualGain * (float64(a.flight.count) - a.usual)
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
		a.onset = s.stamp
	}
	if a.score++; a.score < alarmScore {
		return
	}
	a.set(alarmed, max(float64(a.onset.crowd), alarmHeadroom*a.usual)+alarmSlack)
	a.split = (a.onset.crowd + max(a.limit, a.flight.count)) / 2
	a.settling, a.round, a.early = false, round{start: a.now}, round{}
	a.least, a.calm = reading{}, reading{}
}

// measure adds a finished request to the round, and acts on the round once it is over.
func (a *algorithm) measure(s *Slot, latency time.Duration, lost, queueing bool) {
	switch {
	case a.settling:
		if a.flight.veterans <= a.limit/4 {
			a.settling, a.round = false, round{start: a.now}
		}
		return
	case a.phase == alarmed && s.number < a.onset.number:
		return
	case a.phase == alarmed && s.crowd <= a.split && a.flight.count > a.split:
		a.early.add(s, latency, lost)
		return
	}
	a.round.add(s, latency, lost)
	if !a.roundOver() {
		return
	}
	r, pressed := a.round.reading(a.now), queueing || a.round.turnedAway
	a.round = round{start: a.now}
	switch {
	case a.phase == alarmed && (pressed || r.useful < tightUseful && r.latency > 2*a.lateAfter().Seconds()):
		a.afterAlarm(r)
	case !pressed:
		a.afterCalm(r)
	case r.crowd < fullShare*float64(a.limit):
	case a.phase == shrinking:
		a.afterShrinking(r)
	case a.phase == growing:
		a.afterGrowing(r)
	default:
		a.afterHolding(r)
	}
}

func (a *algorithm) roundOver() bool {
	r := &a.round
	elapsed, latency := a.now-r.start, seconds(r.time/r.ended)
	switch {
	case elapsed > max(longRound, 2*latency):
		return true
	case elapsed < minRound || r.ended < minRoundSize:
		return false
	case a.phase == alarmed: // a rough reading will do, and every moment may add to a backlog
		return r.ended >= float64(a.limit)/4
	}
	return r.lost == r.ended || r.uncertainty() < maxUncertainty && elapsed >= latency/2
}

// afterAlarm takes the pile-up itself as the first experiment: did the requests that met a larger
// crowd take longer?
func (a *algorithm) afterAlarm(r reading) {
	a.top, a.best, a.gap = reading{}, 0, firstGap
	if a.early.ended == 0 {
		a.set(shrinking, min(r.crowd, float64(a.limit))/headroom)
		return
	}
	early := a.early.reading(a.now)
	if r.crowd > headroom*early.crowd && r.cost() < noQueue*early.cost() && early.useful > minUseful {
		a.least = early
		a.grow(r, leap)
		return
	}
	a.set(shrinking, min(early.crowd, float64(a.limit)))
}

func (a *algorithm) afterShrinking(r reading) {
	if a.top.crowd == 0 {
		a.top = r
	}
	agrees := math.Abs(r.cost()-a.least.cost()) < (noQueue-1)*a.least.cost()
	if a.limit > 1 && (r.useful == minUseful || !agrees && r.goodput() >= heldShare*a.best) {
		a.shrink(r)
		return
	}
	if agrees {
		a.least, a.gap = a.least.blend(r), min(2*a.gap, lastGap)
	} else {
		a.least, a.gap = r, firstGap
	}
	if a.top.cost() < noQueue*a.least.cost() {
		a.grow(a.top, 2)
		return
	}
	a.hold(max(a.best, r.goodput()))
}

func (a *algorithm) afterGrowing(r reading) {
	if r.cost() < (noQueue+r.uncertainty)*a.least.cost() {
		a.grow(r, leap)
		return
	}
	a.gap = firstGap
	a.hold(max(r.goodput(), a.top.goodput()))
}

func (a *algorithm) afterHolding(r reading) {
	a.top = a.top.blend(r)
	a.untilCheck--
	switch cost := a.top.cost() / a.least.cost(); {
	case cost < a.headroom()-drift:
		a.grow(r, headroom)
	case cost > a.headroom()*surge:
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
	case !a.calmAfter(a.lastRefusal):
	case r.latency < a.lateAfter().Seconds():
		a.lift()
	case a.calm.crowd == 0 || a.calmSince < a.lastRefusal:
		a.calm, a.calmSince = r, a.now
	case a.now-a.calmSince < a.stragglerAfter():
	case r.crowd > a.calm.crowd:
		a.calm, a.calmSince = r, a.now
	default:
		a.normal, a.usual = seconds(r.latency), r.crowd
		a.lift()
	}
}

func (a *algorithm) shrink(r reading) {
	a.best = max(r.goodput(), (a.best+r.goodput())/2)
	if r.useful == minUseful {
		a.set(shrinking, float64(a.limit/leap))
	} else {
		a.set(shrinking, float64(a.limit/2))
	}
}

// grow raises the limit by up to the given factor, but not far beyond what the arrivals can use.
func (a *algorithm) grow(r reading, factor float64) {
	a.top = r
	if r.cost()*noQueue < a.least.cost() {
		a.least = r
	}
	a.set(growing, max(headroom*r.crowd, min(factor*r.crowd, headroom*r.demand*r.latency)))
}

func (a *algorithm) hold(goodput float64) {
	a.set(holding, a.headroom()*goodput*a.least.cost())
	a.top, a.untilCheck = a.least, a.gap
	a.top.crowd, a.top.latency = float64(a.limit), a.headroom()*a.least.latency
}

func (a *algorithm) set(p phase, limit float64) {
	a.phase, a.limit, a.settling = p, int(math.Ceil(min(max(limit, 1), math.MaxInt32))), true
	a.flight.markVeterans()
}

func (a *algorithm) lift() { a.phase, a.limit, a.score = watching, noLimit, 0 }

func (a *algorithm) headroom() float64 {
	if a.least.useful < tightUseful {
		return tightHeadroom
	}
	return headroom
}

func (a *algorithm) lateAfter() time.Duration { return time.Duration(lateFactor * float64(a.normal)) }

func (a *algorithm) stragglerAfter() time.Duration {
	return max(stragglerAge, stragglerFactor*a.recent)
}

// calmAfter reports whether a refusal at the given time, if there was one, is long past.
func (a *algorithm) calmAfter(refusal time.Duration) bool {
	return refusal == 0 || a.now-refusal > max(calmTime, calmFactor*a.recent)
}
