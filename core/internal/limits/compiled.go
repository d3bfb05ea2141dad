package limits

import (
	"fmt"
	"hash/maphash"
	"time"
)

// A Compiled is a valid limit, with all that can be worked out before any request. It never changes.
type Compiled struct {
	Params
	Name   string // the Usage.Name that users see
	Hidden bool   // it is a QueueSemaphore, which users never see

	// StateID is the name that a key's State is stored under. Limits of one shape have the same, which
	// is how usage carries over when the numbers change.
	StateID string
	// ShapeID is StateID, except in an Uncapped, where it is the StateID of the bucket that it belongs to.
	ShapeID string
	// Salt is a hash of StateID, valid within this process.
	Salt uint64
	// Uncapped is this bucket again, with its numbers added to the StateID. When a key moves to a smaller
	// bucket, which caps its usage, the usage from before is stored under Uncapped in case the key comes
	// back. It is nil for other kinds.
	Uncapped *Compiled

	perToken, whenEmpty Span    // buckets: the backlog that one token adds, and that of an empty bucket
	period              int64   // buckets: the time that N tokens take to come back
	capacity            int64   // Params.Capacity
	fractionScale       float64 // turns a backlog or a count into a fraction of the capacity
}

var saltSeed = maphash.MakeSeed()

// Compile prepares a limit that has passed Validate.
func Compile(p Params, name string) *Compiled { return compile(p, name, p.Shape()) }

// QueueSemaphore returns the hidden semaphore that bounds the limit's queue. If the limit is a rate, a
// caller holds one of its slots while it waits. If the limit is a semaphore, every caller holds one
// from arrival to release: counting only waiters would refuse a caller that fits, in the moment
// between a permit's release and a waiter taking its slot.
func (c *Compiled) QueueSemaphore() *Compiled {
	slots := c.Queue
	if c.HoldsSlots() {
		slots = min(slots+c.N, MaxN)
	}
	limit := compile(New(Semaphore, slots, 0), c.Name, c.StateID+"-queue")
	limit.Hidden = true
	return limit
}

func compile(p Params, name, id string) *Compiled {
	c := &Compiled{Params: p, Name: name, StateID: id, ShapeID: id, Salt: maphash.String(saltSeed, id), capacity: p.Capacity()}
	c.fractionScale = 1 / float64(c.capacity)
	if p.IsBucket() {
		c.period = int64(p.Per)
		if p.Paces() {
			// Round up, so that the interval between requests is a whole number of nanoseconds.
			c.period = (c.period + p.N - 1) / p.N * p.N
		}
		c.perToken, c.whenEmpty = c.timeFor(1), c.timeFor(c.capacity)
		c.fractionScale = 1 / float64(c.whenEmpty.Ns)

		uncapped := *c
		uncapped.StateID = fmt.Sprintf("%s@%d:%d", id, p.N, c.capacity)
		uncapped.Salt, c.Uncapped = maphash.String(saltSeed, uncapped.StateID), &uncapped
	}
	return c
}

// A Set is limits that are decided together: all pass, or none is charged.
type Set struct {
	Limits       []*Compiled // a hidden one, if any, is last
	Visible      int         // how many are not hidden
	HasSemaphore bool        // one of them is a semaphore
	HasShadow    bool        // one of them is a shadow limit
}

// NewSet returns the set of the given limits.
func NewSet(members ...*Compiled) *Set {
	set := &Set{Limits: members}
	for _, c := range members {
		set.HasSemaphore = set.HasSemaphore || c.HoldsSlots()
		set.HasShadow = set.HasShadow || c.Shadow
		if !c.Hidden {
			set.Visible++
		}
	}
	return set
}

// semaphoreWait is the retry time given for a full semaphore, whose true wait nobody knows.
const semaphoreWait = int64(time.Second)
