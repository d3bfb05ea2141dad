package limits

import (
	"fmt"
	"hash/maphash"
	"time"
)

// A Compiled is a valid limit, with what can be worked out ahead of any request. It never changes.
type Compiled struct {
	Params
	Name    string // what users see it as
	StateID string // what its state is stored under: the same for limits of one shape
	Salt    uint64 // a hash of StateID, good within this process
	Hidden  bool   // it is no limit of the user's, but bounds a queue

	// Uncapped is what a bucket's state is stored under when a smaller one has capped it. Its StateID has the
	// numbers too, and its ShapeID, like that of any other Compiled, is the StateID without them.
	Uncapped *Compiled
	ShapeID  string

	perToken, whenEmpty Span    // buckets: the time that one token takes, and that all of them take
	period              int64   // buckets: the time that N tokens take
	capacity            int64   // Params.Capacity
	fractionScale       float64 // turns a backlog or a count into a share of the capacity
}

var saltSeed = maphash.MakeSeed()

// Compile prepares a limit that has passed Validate.
func Compile(p Params, name string) *Compiled { return compile(p, name, p.Shape()) }

// QueueSemaphore returns the semaphore that bounds the limit's queue. For a rate, a caller holds a place while
// it waits. For a semaphore, every caller holds one from arrival to release: counting waiters alone
// would refuse a caller that fits, in the moment before a waiter takes up a freed slot.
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
	Limits       []*Compiled // any that is hidden comes last
	Visible      int         // how many are not hidden
	HasSemaphore bool        // one of them is a semaphore
	HasShadow    bool        // one of them is a shadow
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
