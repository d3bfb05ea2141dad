// Package limits is the arithmetic of every kind of limit, shared by the stores.
//
// It takes no lock and keeps nothing: a store holds a [State] for each key and limit, and passes it
// to the methods of a [Spec] with the time. Times are nanoseconds on the store's clock.
package limits

import (
	"errors"
	"fmt"
	"math"
	"time"
)

// A Kind is an algorithm.
type Kind uint8

// The kinds. The zero Kind is not a limit.
const (
	Token Kind = iota + 1
	Leaky
	Fixed
	Sliding
	Semaphore
	Unlimited
	Blocked
)

const (
	year = 365 * 24 * time.Hour

	// MaxN bounds every number in a limit.
	MaxN = 1_000_000_000_000
	// MaxCount bounds State.Count, debt included, so that it fits 40 bits.
	MaxCount = 1<<40 - 1
	// MaxBacklog bounds how far ahead a bucket can be charged, debt included. Two such spans and a
	// clock reading add up within an int64; in microseconds they are exact in a float64.
	MaxBacklog = int64(100 * year)

	maxPeriod = 10 * year
	// A leaky bucket's interval is rounded up to whole nanoseconds: at most 0.1% of this.
	minInterval = time.Microsecond
)

// Never is the wait of a request that waiting cannot help.
const Never = math.MaxInt64

// A Def is a limit as the user wrote it.
type Def struct {
	N, Burst, Queue int64
	Per             time.Duration
	Loc             *time.Location
	Kind            Kind
	Aligned, Shadow bool
}

// New returns a limit with its kind's default burst and queue.
func New(kind Kind, n int64, per time.Duration) Def {
	d := Def{Kind: kind, N: n, Per: per}
	switch kind {
	case Token:
		d.Burst = n
	case Leaky:
		d.Queue = n
	}
	return d
}

// Timed reports whether the limit is a number per period.
func (d Def) Timed() bool { return d.Kind >= Token && d.Kind <= Sliding }

// Stateful reports whether a store has anything to remember for the limit.
func (d Def) Stateful() bool { return d.Timed() || d.Kind == Semaphore }

// Queued reports whether callers may wait for the limit.
func (d Def) Queued() bool { return d.Queue > 0 && !d.Shadow }

// Capacity is the most that an unused key is granted at once.
func (d Def) Capacity() int64 {
	switch d.Kind {
	case Token:
		return d.Burst
	case Leaky:
		return d.Queue + 1
	case Unlimited:
		return math.MaxInt64
	default:
		return d.N
	}
}

// Validate returns an error that names the value at fault.
func (d Def) Validate() error {
	switch {
	case d.Kind == 0:
		return errors.New("the zero Limit is not a limit; use a constructor such as PerSecond")
	case d.Stateful() && (d.N < 1 || d.N > MaxN):
		return fmt.Errorf("the number is %d, must be from 1 to 1e12", d.N)
	case d.Timed() && (d.Per <= 0 || d.Per > maxPeriod):
		return fmt.Errorf("the period is %v, must be above 0 and at most 10 years", d.Per)
	case d.Kind == Token && (d.Burst < 1 || d.Burst > MaxN):
		return fmt.Errorf("the burst is %d, must be from 1 to 1e12", d.Burst)
	case d.Kind != Token && d.Burst != 0:
		return fmt.Errorf("burst %d: only a token bucket has a burst", d.Burst)
	case d.Queue < 0 || d.Queue > MaxN:
		return fmt.Errorf("the queue is %d, must be from 0 to 1e12", d.Queue)
	case d.Queue > 0 && !d.Stateful():
		return fmt.Errorf("queue %d: there is nothing to wait for", d.Queue)
	case d.Aligned && d.Kind != Fixed:
		return errors.New("only a fixed window can be aligned")
	case d.Aligned && d.Loc == nil:
		return errors.New("the location to align to is nil")
	case d.Kind == Leaky && d.Per/time.Duration(d.N) < minInterval:
		return fmt.Errorf("%d per %v is above a leaky bucket's 1,000,000 a second; use a token bucket", d.N, d.Per)
	case d.isBucket() && float64(d.Capacity())*float64(d.Per)/float64(d.N) > float64(MaxBacklog):
		return fmt.Errorf("%d would take over 100 years to come back at this rate", d.Capacity())
	}
	return nil
}

func (d Def) isBucket() bool { return d.Kind == Token || d.Kind == Leaky }
