package respond

import "math/rand/v2"

// A state is a RateLimit header's r (what remains) and t (seconds until that grows).
type state struct{ remaining, seconds int64 }

// appendState appends the limit's item in RateLimit.
func (t *limitText) appendState(buf []byte, s state) []byte {
	if buf = appendParam(buf, t.statePrefix, s.remaining); t.quota.window > 0 {
		return appendParam(buf, ";t=", s.seconds)
	}
	return buf
}

// A recentState is an item that has been sent lately.
type recentState struct {
	state
	text string
}

// keepOneIn is how seldom a new item is remembered. If items never repeat, each one that is kept only costs
// an allocation, and a write to memory that every core reads.
const keepOneIn = 8

// stateText returns the limit's item in RateLimit. Most clients have nearly all of a limit left, or in a flood
// none, so a few items are sent again and again. Remembering those saves a fifth of the middleware's time.
func (t *limitText) stateText(s state) string {
	slot := &t.recent[uint64(s.remaining+s.seconds)%uint64(len(t.recent))]
	if recent := slot.Load(); recent != nil && recent.state == s {
		return recent.text
	}
	text := string(t.appendState(make([]byte, 0, 64), s))
	if rand.N(keepOneIn) == 0 {
		slot.Store(&recentState{s, text})
	}
	return text
}
