package breaker

import (
	"slices"
	"time"
)

const (
	// Sluice's sliding window, above mergesAbove calls, frees together the calls that came within one
	// mergeParts-th of its period, at the time of the last. So its reset can move that much later.
	mergesAbove = 32
	mergeParts  = 30

	// historyParts is how many steps a window's history is kept in.
	historyParts = 256

	// guessPause is how long a 429 stops a limit's refill from being guessed.
	guessPause = 10 * time.Second
)

// An allowance is one announced limit, in terms of the follower's count of calls sent. That allows for
// the calls under way, which the upstream's latest figure may not include.
type allowance struct {
	name    string
	ceiling int64     // calls pass while fewer than this have been sent
	resetAt time.Time // when the upstream allows more
	heardAt time.Time // when the upstream said so

	// What is needed to guess the time of a refill more closely than the whole seconds of a reset.
	changedAt time.Time // when the ceiling last moved
	burst     int64     // the most calls that the limit has been seen to allow at once
	history   []step    // of the latest window, oldest first
	refusedAt time.Time // of the latest 429 for this limit
}

// A step is a short run of answers.
type step struct {
	first, last time.Time
	sent        time.Time // when the earliest of its calls was sent
	finished    int64     // the follower's count at its end
}

// scoutAt returns when a scout may go: at the reset, but no more than maxWait after that was announced,
// so that no header can stop calls for good.
func (a *allowance) scoutAt(maxWait time.Duration) time.Time {
	if a.resetAt.Sub(a.heardAt) > maxWait {
		return a.heardAt.Add(maxWait)
	}
	return a.resetAt
}

// hold stops calls until the reset that came with a refusal.
func (a *allowance) hold(limit announcement, t turn, sent int64, now time.Time) {
	if limit.name == holdName && !t.given.After(a.heardAt) && now.Add(limit.reset).Before(a.resetAt) {
		return // of calls that were refused together, the one that was told to wait longest decides
	}
	a.ceiling, a.refusedAt = min(a.ceiling, sent), now
	a.resetAt, a.heardAt = now.Add(limit.reset), now
}

// update takes in what the answer to a turn announced. sent and finished are the follower's counts.
func (a *allowance) update(limit announcement, t turn, sent, finished int64, now time.Time) {
	a.burst = max(a.burst, limit.remaining+1)
	a.record(limit.window, t.given, finished, now)

	// Concurrent calls reach the upstream in any order. Its figure surely includes this call and those
	// that had finished before it was sent, and at most all that have been sent by now.
	least, most := t.finished+1+limit.remaining, sent+limit.remaining
	moved := least > a.ceiling || most < a.ceiling || t.isScout // by a refill, or by another client
	if moved {
		a.ceiling, a.changedAt = min(max(a.ceiling, least), most), now
	}

	resetAt := now.Add(limit.reset)
	if guess, ok := a.guessRefill(limit, t, now); ok && guess.Before(resetAt) {
		resetAt = guess
	}
	// Resets are rounded up, so of those for one ceiling the earliest is nearest the truth, once the
	// truth has stopped moving.
	mayHaveMoved := t.given.Sub(a.changedAt) < mergeSpan(limit) && resetAt.After(a.resetAt)
	if moved || mayHaveMoved || least == a.ceiling && resetAt.Before(a.resetAt) {
		a.resetAt, a.heardAt = resetAt, now
	}
}

func mergeSpan(limit announcement) time.Duration {
	if limit.quota <= mergesAbove {
		return 0
	}
	return limit.window / mergeParts
}

// record adds an answer to the history, and drops the steps that have left the window.
func (a *allowance) record(window time.Duration, sent time.Time, finished int64, now time.Time) {
	if n := len(a.history); n > 0 && now.Sub(a.history[n-1].first) <= window/historyParts {
		s := &a.history[n-1]
		if s.last, s.finished = now, finished; sent.Before(s.sent) {
			s.sent = sent
		}
		return
	}
	a.history = append(a.history, step{now, now, sent, finished})
	for len(a.history) > 1 && now.Sub(a.history[1].last)/2 > window || len(a.history) > 2*historyParts {
		a.history = a.history[1:]
	}
}

// guessRefill works out from the limit's policy when it will allow a call beyond the ceiling. At a rate
// of so many a second, to wait for whole seconds would waste up to half of the quota or more. The guess
// assumes that no other client shares the limit, so a 429 stops it for a while.
func (a *allowance) guessRefill(limit announcement, t turn, now time.Time) (time.Time, bool) {
	if limit.quota == 0 || limit.window == 0 || now.Sub(a.refusedAt) < guessPause {
		return time.Time{}, false
	}
	perCall := limit.window/time.Duration(limit.quota) + 1
	if a.burst < limit.quota {
		// A token bucket that holds less than its quota: come back when it is half full. A bucket's next
		// token is never further off than perCall, rounded up.
		return now.Add(perCall * time.Duration(max(a.burst/2, 1))), limit.reset < perCall+time.Second
	}

	// A window has room again when the call that came a quota before has left it.
	leaving := a.ceiling + 1 - limit.quota
	i := slices.IndexFunc(a.history, func(s step) bool { return s.finished >= leaving })
	if i < 0 {
		return time.Time{}, false
	}
	answered := a.history[i].last
	for _, s := range a.history[i+1:] {
		if span := mergeSpan(limit); span > 0 && s.sent.Sub(a.history[i].last) < span {
			answered = s.last
		}
	}
	// If that call had left before this one was even sent, the limit is no such window.
	refill := answered.Add(limit.window)
	return refill, refill.After(t.given)
}
