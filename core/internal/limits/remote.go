package limits

import "math"

// These methods serve a store that changes states elsewhere, as Redis does in Lua. That code cannot
// call Wait or Charge, so it is sent thresholds to compare with. It returns one final state for a
// whole batch of requests, from which each request's Result is worked out.

// MaxBacklogFor returns the longest backlog at which a bucket admits the cost, and false if the cost
// is more than the bucket holds.
func (c *Compiled) MaxBacklogFor(cost, waitBudget int64) (Span, bool) {
	room := c.sub(c.whenEmpty, c.TimeFor(cost))
	if c.Paces() && !c.Shadow && waitBudget < room.Ns {
		room = Span{Ns: waitBudget}
	}
	return room, cost <= c.capacity
}

// ExactBelow returns the count below which a sliding window logs each admission separately: see
// MergeInterval.
func (c *Compiled) ExactBelow() int64 {
	if c.N > exactUpTo {
		return 0
	}
	return exactUpTo
}

// WithNumbers returns this bucket with another rate and capacity, such as those that a stored state
// was last used under. It fails if they do not make a valid limit.
func (c *Compiled) WithNumbers(n, capacity int64) (*Compiled, error) {
	if n == c.N && capacity == c.capacity {
		return c, nil
	}
	p := c.Params
	if p.N = n; p.HasBurst() {
		p.Burst = capacity
	} else {
		p.Queue = capacity - 1
	}
	if err := p.Validate(); err != nil {
		return nil, err
	}
	stored := compile(p, c.Name, c.StateID)
	stored.Pool = c.Pool
	return stored, nil
}

// Rewind takes the last few charges back out of r, to give the Result that an earlier request of a
// batch would have had. The charges all had this cost and were made at one instant.
func (c *Compiled) Rewind(r *Result, charges, cost int64) {
	switch {
	case charges == 0:
	case c.IsBucket():
		backlog := c.sub(r.backlog(), c.TimeFor(charges*cost))
		r.ResetAfter, r.Count, r.RefillAfter = backlog.Ns, backlog.RoundedUp, backlog.Ns
	case c.HoldsSlots():
		r.Count -= charges
	default:
		r.Count -= charges * cost
	}
}

// ChargeUntil is Charge for a cost that was admitted earlier, and stops counting at r.Until. If it opens
// a fixed window, that ends then. The State need not be advanced.
func (c *Compiled) ChargeUntil(st *State, now int64, r Record) {
	c.Advance(st, now)
	opens := c.Kind == Fixed && st.Count == 0
	if c.Charge(st, now, r.Cost); opens {
		st.Until = r.Until
	}
}

// ExpireTogether reports whether two charges, which stop counting at about these times, can be kept as
// one: they are in one fixed window, in one record of a sliding window's log, or in a bucket.
func (c *Compiled) ExpireTogether(a, b int64) bool {
	switch c.Kind {
	case Fixed:
		return max(a-b, b-a) < int64(c.Per)/2
	case Sliding:
		interval := c.MergeInterval(MaxCount)
		return a/interval == b/interval
	default:
		return true
	}
}

// TokensDueWithin returns how many tokens a bucket gets back in so many nanoseconds, rounded up and at
// most MaxCount.
func (c *Compiled) TokensDueWithin(ns int64) int64 {
	return int64(min(math.Ceil(float64(ns)*float64(c.N)/float64(c.period)), MaxCount))
}

// TakesRefunds reports whether a charge to the limit can be taken back.
func (k Kind) TakesRefunds() bool { return k.IsRate() && !k.Paces() }
