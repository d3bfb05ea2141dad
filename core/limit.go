package core

import (
	"time"

	"github.com/sluice/sluice/core/internal/limits"
)

// A Limit is one bound on a key. It is an immutable, comparable value; a bad one is reported when it
// is given to a [Limiter]. Numbers go up to 1e12, and periods from 1 ms to 10 years.
type Limit struct{ params limits.Params }

func newLimit(kind limits.Kind, n int, per time.Duration) Limit {
	return Limit{limits.New(kind, int64(n), per)}
}

// TokenBucket refills n tokens per period, continuously. It starts full and holds n, unless
// [Limit.Burst] says otherwise. It is the limit to choose when in doubt.
func TokenBucket(n int, per time.Duration) Limit { return newLimit(limits.Token, n, per) }

// PerSecond is TokenBucket(n, time.Second).
func PerSecond(n int) Limit { return TokenBucket(n, time.Second) }

// PerMinute is TokenBucket(n, time.Minute).
func PerMinute(n int) Limit { return TokenBucket(n, time.Minute) }

// PerHour is TokenBucket(n, time.Hour).
func PerHour(n int) Limit { return TokenBucket(n, time.Hour) }

// LeakyBucket lets n requests through per period, evenly spaced, up to 1,000,000 a second. Those
// that come early wait for their slot; n may wait, unless [Limit.Queue] says otherwise. A cost of c
// takes c slots, and a slot is never refunded.
func LeakyBucket(n int, per time.Duration) Limit { return newLimit(limits.Leaky, n, per) }

// FixedWindow admits n per window. A window opens at a key's first request, unless the limit is
// [Limit.Aligned].
func FixedWindow(n int, per time.Duration) Limit { return newLimit(limits.Fixed, n, per) }

// Monthly admits n in each calendar month of loc. It is a fixed window that begins at midnight on the
// first, unless [Limit.From] gives another day.
func Monthly(n int, loc *time.Location) Limit { return Limit{limits.NewMonthly(int64(n), loc)} }

// SlidingWindow never admits more than n in any span of the period. It is exact up to n = 32; above
// that it may refuse early, by at most 1/30 of the period.
func SlidingWindow(n int, per time.Duration) Limit { return newLimit(limits.Sliding, n, per) }

// Semaphore lets a key hold at most n permits at once, whatever their cost.
func Semaphore(n int) Limit { return newLimit(limits.Semaphore, n, 0) }

// Unlimited admits everything.
func Unlimited() Limit { return newLimit(limits.Unlimited, 0, 0) }

// Blocked refuses everything: a kill switch.
func Blocked() Limit { return newLimit(limits.Blocked, 0, 0) }

// Burst makes a token bucket hold n tokens.
func (l Limit) Burst(n int) Limit {
	l.params.Burst = int64(n)
	return l
}

// Queue lets up to n callers per key wait, in order, instead of being refused. None waits longer
// than [Config].MaxWait.
func (l Limit) Queue(n int) Limit {
	l.params.Queue = int64(n)
	return l
}

// Aligned puts a fixed window on the clock of loc: an hour starts on the hour, 24 hours at midnight,
// also when daylight saving time changes, and a week on Monday.
func (l Limit) Aligned(loc *time.Location) Limit {
	l.params.Aligned, l.params.Loc = true, loc
	return l
}

// From makes the months of a [Monthly] begin on this day, from 1 to 31, or on a shorter month's last.
func (l Limit) From(day int) Limit {
	l.params.SetDay(day)
	return l
}

// Ban makes a refusal by this limit start a ban, during which every request of the key is refused, and
// none is charged or extends it. A ban that starts within longest of the last one's end is twice as long,
// up to longest; any other lasts for first. [Limiter.Reset] lifts a ban and forgets the earlier ones.
// Only a bucket or a window can ban.
func (l Limit) Ban(first, longest time.Duration) Limit {
	l.params.Bans, l.params.FirstBan, l.params.LongestBan = true, first, longest
	return l
}

// WarnAt sends a [Warning] event whenever a charge takes a key's usage from below this share of the
// limit's capacity to the share or beyond. 0.8 is 80%. Only a bucket or a window can warn.
func (l Limit) WarnAt(share float64) Limit {
	l.params.SetWarning(share)
	return l
}

// Shadow makes the limit count and report what it would refuse, and never enforce it or make
// anybody wait.
func (l Limit) Shadow() Limit {
	l.params.Shadow = true
	return l
}

// Kind returns the limit's word in a policy's text: "token", "leaky", "fixed", "sliding",
// "concurrent", "unlimited" or "blocked".
func (l Limit) Kind() string { return l.params.Kind.String() }

// N returns the number per period, or a semaphore's size. It is 0 for [Unlimited] and [Blocked].
func (l Limit) N() int { return int(l.params.N) }

// Period returns the limit's period, or 0 if it has none. For a calendar month it is 31 days.
func (l Limit) Period() time.Duration { return l.params.Per }

// Capacity returns the most that an unused key is granted at once: a token bucket's burst, a leaky
// bucket's queue plus one, otherwise N.
func (l Limit) Capacity() int { return clampInt(l.params.Capacity()) }

// QueueSize returns how many callers per key may wait.
func (l Limit) QueueSize() int { return int(l.params.Queue) }

// Location returns the clock that the limit is aligned to, or nil.
func (l Limit) Location() *time.Location { return l.params.Loc }

// IsShadow reports whether the limit is a [Limit.Shadow].
func (l Limit) IsShadow() bool { return l.params.Shadow }

// String returns the limit as [ParsePolicy] reads it, such as "10/s burst 20".
func (l Limit) String() string { return l.params.String() }
