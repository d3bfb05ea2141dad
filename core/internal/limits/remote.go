package limits

// What follows is for a store that changes states somewhere else, where it must be told numbers in
// place of calling methods, and that is sent back only the last state of several.

// MaxBacklogFor returns the longest backlog at which a bucket admits the cost, and false if none does.
func (c *Compiled) MaxBacklogFor(cost, waitBudget int64) (Span, bool) {
	room := c.sub(c.whenEmpty, c.TimeFor(cost))
	if c.Paces() && !c.Shadow && waitBudget < room.Ns {
		room = Span{Ns: waitBudget}
	}
	return room, cost <= c.capacity
}

// ExactBelow returns the count below which a sliding window merges no records.
func (c *Compiled) ExactBelow() int64 {
	if c.N > exactUpTo {
		return 0
	}
	return exactUpTo
}

// WithNumbers returns the bucket of the same shape that has these numbers, or an error if there is none.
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

// Rewind turns a result into that from before the last few charges, all of one cost and one instant.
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
