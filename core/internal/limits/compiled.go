package limits

import (
	"fmt"
	"hash/maphash"
	"time"
)

// A Spec is a valid limit, with what can be worked out ahead of any request. It never changes.
type Spec struct {
	Def
	Name   string // what users see it as
	ID     string // what its state is stored under: the same for limits of one shape
	Salt   uint64 // a hash of ID, good within this process
	Hidden bool   // it is no limit of the user's, but bounds a queue

	// Aside is what a bucket's state is stored under when a smaller one has capped it. Its ID has the
	// numbers too, and its Family, like that of any other Spec, is the ID without them.
	Aside  *Spec
	Family string

	unit, full Span    // buckets: the time that one token takes, and that all of them take
	period     int64   // buckets: the time that N tokens take
	capacity   int64   // Def.Capacity
	shareScale float64 // turns a backlog or a count into a share of the capacity
}

var saltSeed = maphash.MakeSeed()

// Compile prepares a limit that has passed Validate.
func Compile(d Def, name string) *Spec { return compile(d, name, d.Shape()) }

// Places returns the semaphore that bounds the limit's queue. For a rate, a caller holds a place while
// it waits. For a semaphore, every caller holds one from arrival to release: counting waiters alone
// would refuse a caller that fits, in the moment before a waiter takes up a freed slot.
func (s *Spec) Places() *Spec {
	places := s.Queue
	if s.Kind == Semaphore {
		places = min(places+s.N, MaxN)
	}
	spec := compile(New(Semaphore, places, 0), s.Name, s.ID+"-queue")
	spec.Hidden = true
	return spec
}

func compile(d Def, name, id string) *Spec {
	s := &Spec{Def: d, Name: name, ID: id, Family: id, Salt: maphash.String(saltSeed, id), capacity: d.Capacity()}
	s.shareScale = 1 / float64(s.capacity)
	if d.isBucket() {
		s.period = int64(d.Per)
		if d.Kind == Leaky {
			s.period = (s.period + d.N - 1) / d.N * d.N
		}
		s.unit, s.full = s.timeFor(1), s.timeFor(s.capacity)
		s.shareScale = 1 / float64(s.full.Ns)

		aside := *s
		aside.ID = fmt.Sprintf("%s@%d:%d", id, d.N, s.capacity)
		aside.Salt, s.Aside = maphash.String(saltSeed, aside.ID), &aside
	}
	return s
}

// A Set is limits that are decided together: all pass, or none is charged.
type Set struct {
	Specs   []*Spec // any that is hidden comes last
	Shown   int     // how many are not hidden
	Holds   bool    // one of them is a semaphore
	Shadows bool    // one of them is a shadow
}

// NewSet returns the set of the given limits.
func NewSet(specs ...*Spec) *Set {
	set := &Set{Specs: specs}
	for _, s := range specs {
		set.Holds = set.Holds || s.Kind == Semaphore
		set.Shadows = set.Shadows || s.Shadow
		if !s.Hidden {
			set.Shown++
		}
	}
	return set
}

// semaphoreWait is the retry time given for a full semaphore, whose true wait nobody knows.
const semaphoreWait = int64(time.Second)
