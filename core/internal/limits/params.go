// Package limits is the arithmetic of every kind of limit, shared by the stores.
//
// [Params] is a limit as the user wrote it, and [Compile] turns it into a [Compiled]. The package
// takes no lock and remembers nothing: a store holds a [State] for each key and limit, and passes it
// to the methods of a Compiled with the time. A request's outcome under one limit is a [Result]. Times
// are nanoseconds on the store's clock.
package limits

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"time"
)

const (
	year = 365 * 24 * time.Hour

	// MaxN bounds every number in a limit.
	MaxN = 1_000_000_000_000
	// MaxCount bounds State.Count, debt included, so that it fits 40 bits.
	MaxCount = 1<<40 - 1
	// MaxBacklog bounds how far ahead a bucket can be charged, debt included. Two such spans and the
	// present time add up within an int64; in microseconds they are exact in a float64.
	MaxBacklog = int64(100 * year)

	// MinDuration is the shortest period or wait that is believed. Go takes a bare 60 for 60 nanoseconds,
	// and a limit with that period would admit everything.
	MinDuration = time.Millisecond

	maxPeriod = 10 * year
	// minInterval is the least time between a leaky bucket's requests. The interval is rounded up to
	// whole nanoseconds, and this keeps the error within 0.1%.
	minInterval = time.Microsecond
)

// Never is the wait of a request that waiting cannot help.
const Never = math.MaxInt64

// ZoneDataAdvice ends the errors that a system without time zones can cause.
const ZoneDataAdvice = `on a system without time zones, such as a scratch image, the program must import _ "time/tzdata"`

// Params is a limit as the user wrote it: the contents of a core.Limit. It may be invalid.
type Params struct {
	N, Burst, Queue int64
	Per             time.Duration
	Loc             *time.Location

	FirstBan, LongestBan time.Duration // if Bans
	WarnShare            int32         // if Warns: in millionths of the capacity
	Day                  int32         // if Monthly: the day on which a month begins

	Kind
	Aligned, Shadow, Monthly, Bans, Warns bool
	// ShortOnPurpose allows a Per under MinDuration, which a policy's text has given with its unit.
	ShortOnPurpose bool
}

// New returns a limit with its kind's default burst and queue.
func New(kind Kind, n int64, per time.Duration) Params {
	p := Params{Kind: kind, N: n, Per: per}
	switch {
	case kind.HasBurst():
		p.Burst = n
	case kind.Paces():
		p.Queue = n
	}
	return p
}

// Equal is ==, except that two loads of one time zone are the same.
func (p *Params) Equal(q *Params) bool {
	if p.Loc == q.Loc {
		return *p == *q
	}
	other := *q
	other.Loc = p.Loc
	return *p == other && zoneText(p.Loc) == zoneText(q.Loc)
}

// Capacity is the most that an unused key is granted at once.
func (p Params) Capacity() int64 {
	switch p.Kind {
	case Token:
		return p.Burst
	case Leaky:
		return p.Queue + 1
	case Unlimited, Ban:
		return math.MaxInt64
	default:
		return p.N
	}
}

// Validate returns an error that names the value at fault.
func (p Params) Validate() error {
	switch {
	case p.Kind == 0:
		return errors.New("the zero Limit is not a limit; use a constructor such as PerSecond")
	case p.Stateful() && p.N < 1:
		return fmt.Errorf(`the number is %d, must be from 1 to 1e12; "blocked" refuses everything, and "unlimited" admits everything`, p.N)
	case p.Stateful() && p.N > MaxN:
		return fmt.Errorf("the number is %d, must be from 1 to 1e12", p.N)
	case p.IsRate() && (p.Per <= 0 || p.Per > maxPeriod):
		return fmt.Errorf("the period is %v, must be from 1ms to 10 years", p.Per)
	case p.IsRate() && p.Per < MinDuration && !p.ShortOnPurpose:
		return TooShort("the period", p.Per)
	case p.HasBurst() && (p.Burst < 1 || p.Burst > MaxN):
		return fmt.Errorf("the burst is %d, must be from 1 to 1e12", p.Burst)
	case !p.HasBurst() && p.Burst != 0:
		return fmt.Errorf("burst %d: only a token bucket has a burst", p.Burst)
	case p.Queue < 0 || p.Queue > MaxN:
		return fmt.Errorf("the queue is %d, must be from 0 to 1e12", p.Queue)
	case p.Queue > 0 && !p.Stateful():
		return fmt.Errorf("queue %d: there is nothing to wait for", p.Queue)
	case p.Aligned && p.Kind != Fixed:
		return errors.New("only a fixed window can be aligned")
	case p.Aligned && p.Loc == nil:
		return errors.New("the location to align to is nil; if time.LoadLocation failed: " + ZoneDataAdvice)
	case p.Paces() && p.Per/time.Duration(p.N) < minInterval:
		return fmt.Errorf("%d per %v is above a leaky bucket's 1,000,000 a second; use a token bucket", p.N, p.Per)
	case p.IsBucket() && float64(p.Capacity())*float64(p.Per)/float64(p.N) > float64(MaxBacklog):
		return fmt.Errorf("%d would take over 100 years to come back at this rate", p.Capacity())
	}
	return cmp.Or(p.validateMonth(), p.validateBan(), p.validateWarning())
}

// TooShort returns the error for a duration that is above 0 and under MinDuration.
func TooShort(what string, d time.Duration) error {
	return fmt.Errorf("%s is %v, must be at least 1ms; for %d seconds, write %[3]d*time.Second", what, d, int64(d))
}
