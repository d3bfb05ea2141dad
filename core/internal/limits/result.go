package limits

// A Result is one limit's part of a decision: whether it refused the request, and the State that the
// request left. It is cheap to fill; figures such as Remaining are worked out from it only if a user
// asks. Its times are nanoseconds from the moment of the decision.
type Result struct {
	Wait        int64 // until the request would fit; above 0 if this limit refused it, and so was not charged
	ResetAfter  int64 // until the limit is unused again
	Count       int64 // State.Count
	RefillAfter int64 // windows only: until some of the count expires and more can be admitted
}

// FillResult sets every field of r but Wait from the state.
func (c *Compiled) FillResult(r *Result, st *State, now int64) {
	r.ResetAfter, r.Count, r.RefillAfter = st.Until-now, st.Count, st.Until-now
	switch {
	case c.HoldsSlots():
		r.ResetAfter, r.RefillAfter = 0, 0
	case c.KeepsLog() && st.Count > 0:
		r.RefillAfter = st.freedAt(max(st.Count-c.N, 0)+1) - now
	}
}

func (r *Result) backlog() Span { return Span{r.ResetAfter, r.Count} }

// Usage returns Used, the cost that would still be admitted, and how long until that grows.
func (c *Compiled) Usage(r *Result) (used, remaining, growsAfter int64) {
	if !c.IsBucket() {
		return r.Count, max(c.capacity-r.Count, 0), r.RefillAfter
	}
	if r.ResetAfter == 0 {
		return 0, c.capacity, 0
	}
	used = c.tokensOwed(r.backlog())
	remaining = max(c.capacity-used, 0)
	return used, remaining, c.bucketWait(r.backlog(), remaining+1)
}

// Used returns the cost that counts against the limit. With a debt it is more than the capacity.
func (c *Compiled) Used(r *Result) int64 {
	if c.IsBucket() {
		return c.tokensOwed(r.backlog())
	}
	return r.Count
}

// QueueWait returns the least time that the limit needs to admit a queue of requests whose costs add
// up to total. It is exact for a token bucket and a lower bound for a window. For a semaphore it is
// unknown, and so 0.
func (c *Compiled) QueueWait(r *Result, total int64) int64 {
	if c.Kind == Token {
		return c.bucketWait(r.backlog(), total)
	}
	short := total - max(c.N-r.Count, 0)
	if c.HoldsSlots() || short <= 0 {
		return 0
	}
	return r.RefillAfter + min((short-1)/c.N, MaxBacklog/int64(c.Per))*int64(c.Per)
}

// RetryBehind returns the retry time, always above 0, for a caller that is refused because others are
// queued. cost is that of the first waiter.
func (c *Compiled) RetryBehind(r *Result, cost int64) int64 {
	if c.HoldsSlots() {
		return semaphoreWait
	}
	return max(c.QueueWait(r, cost), 1)
}
