package breaker

import (
	"cmp"
	"time"
)

const (
	// A call is overdue once it has waited overdueFactor times as long as the upstream's slower answers
	// take, and at least minOverdue, since the fastest server pauses now and then.
	overdueFactor = 4
	minOverdue    = 250 * time.Millisecond

	// unknownOverdue is when a call is overdue at an upstream that has yet to give a good answer.
	unknownOverdue = 5 * time.Second

	// Calls that are not overdue show a hang only if the upstream answers nobody for a while: for
	// shortSilence if they had time for nearly any answer, and otherwise for longSilence.
	shortSilence = time.Second
	longSilence  = 30 * time.Second

	// timerJitter is how much two waits may differ and still be of callers with the same patience.
	timerJitter = 50 * time.Millisecond

	// pileUpCalls is how many waiting calls make longSilence enough to count them as hung.
	pileUpCalls = 100
)

// A latency is what a circuit knows of how long its upstream takes to answer. It tells a hung upstream
// from an impatient caller, which the way that a call ended cannot.
type latency struct {
	known bool          // there has been a good answer
	usual time.Duration // how long the slower of the recent good answers took
	mean  time.Duration // how long they took on average

	lastAnswer  time.Duration // when the latest response came, good or bad
	silent      bool          // a caller has given up since then
	silentSince time.Duration // when the first such caller began to wait
	longestWait time.Duration // of those callers, fading with each that gives up sooner

	inDoubt    bool          // a caller has given up since then, too soon to show anything
	doubtSince time.Duration // when the first such caller did
}

// noteAnswer notes a response. Only a good one shows how long the upstream takes.
func (l *latency) noteAnswer(took, now time.Duration, good bool) {
	l.lastAnswer, l.silent, l.longestWait, l.inDoubt = now, false, 0, false
	if good {
		l.mean = cmp.Or(l.mean, took)
		l.mean += (took - l.mean) / 8
		// usual rises at once and falls slowly, so that quick answers do not hide the slow ones among them.
		l.known, l.usual = true, max(took, l.usual-(l.usual-took)/16)
	}
}

// overdue returns the wait that is far longer than this upstream's answers take.
func (l *latency) overdue() time.Duration {
	if !l.known {
		return unknownOverdue
	}
	return max(overdueFactor*l.usual, minOverdue)
}

// hungAfter returns the silence after which calls that are still waiting count as failures. It is long,
// because a patient caller may know that its call is a slow one, and shorter if many calls pile up
// at an upstream that is known to answer sooner.
func (l *latency) hungAfter(waiting int) time.Duration {
	if l.known && waiting >= pileUpCalls {
		return max(l.overdue(), longSilence)
	}
	return max(l.overdue(), defaultTimeout)
}

// noteUnanswered notes a call whose caller gave up, and reports whether that is evidence of a hung
// upstream. One long wait is. So is a shorter one that should have been enough, once the upstream has
// answered nobody for a while. longestOther is the longest wait among the calls still under way.
func (l *latency) noteUnanswered(waited, longestOther, now time.Duration) (hung bool) {
	if !l.known {
		// The upstream may just be slow, so the verdict is left to its most patient callers.
		l.longestWait = max(waited, l.longestWait-l.longestWait/10)
		silence := l.extendSilence(waited, now)
		isMostPatient := waited+timerJitter >= max(l.longestWait, longestOther)
		return isMostPatient && (waited >= unknownOverdue || silence >= longSilence)
	}
	if waited <= l.mean {
		return false
	}
	silence := l.extendSilence(waited, now)
	if waited <= l.usual { // enough for many answers, but not for all
		return silence >= max(l.overdue(), longSilence)
	}
	return waited >= l.overdue() || silence >= max(l.overdue(), shortSilence)
}

// noteDoubt notes an ordinary call whose caller gave up. One that waited long enough to show something
// makes witnesses needless.
func (l *latency) noteDoubt(waited, now time.Duration) {
	switch {
	case waited >= l.overdue():
		l.inDoubt = false
	case !l.inDoubt && (!l.known || waited <= l.mean):
		l.inDoubt, l.doubtSince = true, now
	}
}

// witnessWait returns how long a witness (see witness.go) waits for its answer.
func (l *latency) witnessWait() time.Duration { return max(l.overdue(), unknownOverdue) }

// needsWitness reports whether the upstream has long answered nobody, while callers left too soon to
// show why. Before the first good answer, a witness is timed to end when longSilence does.
func (l *latency) needsWitness(now time.Duration) bool {
	if !l.known {
		return l.inDoubt && now-l.doubtSince >= longSilence-unknownOverdue
	}
	return l.inDoubt && now-l.doubtSince >= l.witnessWait()
}

// extendSilence returns for how long callers have been giving up with no answer to any call.
func (l *latency) extendSilence(waited, now time.Duration) time.Duration {
	if !l.silent {
		l.silent, l.silentSince = true, max(now-waited, l.lastAnswer)
	}
	return now - l.silentSince
}
