package limits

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
	return compile(p, c.Name, c.StateID), nil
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
