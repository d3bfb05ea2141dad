package limits

import (
	"errors"
	"fmt"
	"time"
)

// A key has one ban, whichever limit started it, and one more for all its shadow limits. It is kept by
// a hidden limit of the kind Ban, which stands in a set beside the visible ones and refuses while the
// ban lasts. No request charges it: the limiter starts a ban in a step of its own, once it knows that a
// refusal is final.
//
//	      StartBan           the ban's end                 Per later
//	none ---------> in force -------------> remembered ------------> none
//	                   ^                        |
//	                   +--- StartBan, doubled --+
//
// The State's Count is the ban's length in milliseconds, and its Until is when the ban is forgotten.

func (p Params) validateBan() error {
	switch {
	case !p.Bans:
	case !p.IsRate():
		return errors.New("ban: only a rate or a quota can start one")
	case p.FirstBan <= 0 || p.FirstBan > maxPeriod:
		return fmt.Errorf("ban: the first is %v, must be from 1ms to 10 years", p.FirstBan)
	case p.FirstBan < MinDuration:
		return TooShort("ban: the first", p.FirstBan)
	case p.LongestBan < p.FirstBan || p.LongestBan > maxPeriod:
		return fmt.Errorf("ban: the longest is %v, must be from the first, %v, to 10 years", p.LongestBan, p.FirstBan)
	}
	return nil
}

// NewBan returns the hidden limit that keeps a key's ban, and remembers it for so long after its end.
func NewBan(remembered time.Duration, shadow bool) *Compiled {
	remembered = (remembered + time.Millisecond - 1).Truncate(time.Millisecond) // exact on any store's clock
	c := Compile(Params{Kind: Ban, Per: remembered, Shadow: shadow}, "")
	c.Hidden = true
	return c
}

// BanMillis returns the lengths of the limit's first ban and its longest, rounded up to milliseconds.
func (p Params) BanMillis() (first, longest int64) {
	return (p.FirstBan + time.Millisecond - 1).Milliseconds(), (p.LongestBan + time.Millisecond - 1).Milliseconds()
}

// banLeft returns the time to the end of the ban of a State with this Until. It is negative afterwards.
func (c *Compiled) banLeft(until, now int64) int64 { return until - int64(c.Per) - now }

// StartBan bans a key that the limit by has refused, and reports true, unless it is banned already.
func (c *Compiled) StartBan(st *State, now int64, by *Compiled) (started bool) {
	left := c.banLeft(st.Until, now)
	if left > 0 {
		return false
	}
	length, longest := by.BanMillis()
	if -left < int64(by.LongestBan) {
		length = min(max(2*st.Count, length), longest)
	}
	st.Until, st.Count = now+length*int64(time.Millisecond)+int64(c.Per), length
	return true
}

// banWeight is the UsedFraction of a ban, by which a full table chooses one to forget. Bans that have
// ended weigh least, then short ones, and of equal ones the latest. So a flood of keys that all get
// banned pushes out only its own bans.
func (c *Compiled) banWeight(until, length, now int64) float64 {
	left := c.banLeft(until, now)
	if left <= 0 {
		return float64(length) / MaxCount
	}
	return float64(length) + 1 - float64(left)/float64(length*int64(time.Millisecond))
}

// BanIndex returns the index of the hidden limit that keeps the enforced or the shadow ban, or -1.
func (s *Set) BanIndex(shadow bool) int {
	for i := s.Visible; i < len(s.Limits); i++ {
		if c := s.Limits[i]; c.IsBan() && c.Shadow == shadow {
			return i
		}
	}
	return -1
}

// BannedFor returns for how long the set's i-th limit refuses because of a ban, or 0. A ban shows on the
// limits that can start one. In a set with none, the key was banned under another policy, and it shows
// on all.
func (s *Set) BannedFor(i int, results []Result) int64 {
	c := s.Limits[i]
	ban := s.BanIndex(c.Shadow)
	if ban < 0 || !c.Bans && (c.Shadow || s.enforcesOwnBan) {
		return 0
	}
	return results[ban].Wait
}

// ApplyBans raises the Wait of each limit on which a ban shows to the end of that ban.
func (s *Set) ApplyBans(results []Result) {
	if s.HasBan {
		for i := range s.Visible {
			results[i].Wait = max(results[i].Wait, s.BannedFor(i, results))
		}
	}
}

// EarnsBan reports whether the set's i-th limit has a ban, and refused a key that was not banned.
func (s *Set) EarnsBan(i int, results []Result) bool {
	return s.Limits[i].Bans && results[i].Wait > 0 && s.BannedFor(i, results) == 0
}
