package limits

import "math"

// This file chooses the arithmetic for a limit's kind. To decide a request, a store calls Advance,
// then Wait, then Charge if no limit of the policy has a wait, and then FillResult.

// A State is one key's use of one limit. The zero State is an unused limit.
type State struct {
	// Until is when the limit is unused again, and the state can be forgotten.
	Until int64
	// Count is the cost charged within a window, the number of a semaphore's slots that are held, or
	// the RoundedUp of a bucket's backlog.
	Count int64
	// Extra is nil unless the kind UsesExtra.
	Extra *Extra
	// WindowEnd is the Until that a charge gives an unused aligned window. The store sets it on loading
	// the State, and need not keep it: only the store knows how its clock stands to the wall clock.
	WindowEnd int64
}

// Extra is the part of a State that has pointers. It is separate so that a store can keep the rest
// where the garbage collector need not look.
type Extra struct {
	Log   []Record // a sliding window's admissions, oldest first
	pacer pacer
}

// Forever is the Until of a semaphore with slots held, which time alone never frees.
const Forever = math.MaxInt64

// Advance forgets what has expired by now. The other methods expect an advanced State.
func (c *Compiled) Advance(st *State, now int64) {
	if st.Until <= now {
		st.Until, st.Count = now, 0
	}
	if c.Kind == Sliding { // calling KeepsLog would stop Advance from being inlined
		st.dropExpired(now)
	}
}

// CarryOver converts a State that was last used under from, a limit of the same shape, to this limit's
// numbers. It reports whether the usage was more than this limit holds, and so was capped. A bucket
// needs converting because its state is a time, which stands for another number of tokens at another
// rate. A ban keeps its end, and may be remembered for another length of time.
func (c *Compiled) CarryOver(st *State, from *Compiled, now int64) (capped bool) {
	if c.IsBan() {
		st.Until += int64(c.Per - from.Per)
		c.Advance(st, now)
	}
	if !c.IsBucket() || from.N == c.N && from.capacity == c.capacity {
		return false
	}
	backlog := c.rescale(st.backlog(now), from.N)
	if capped = c.sub(backlog, c.whenEmpty).Ns > 0; capped {
		backlog = c.whenEmpty
	}
	st.setBacklog(now, backlog)
	return capped
}

// Wait returns how long until the limit would admit the cost: 0 for now, or Never. A leaky bucket
// admits a caller that must still sleep for its turn, but only if that comes within waitBudget.
func (c *Compiled) Wait(st *State, now, cost, waitBudget int64) int64 {
	switch {
	case c.Kind == Semaphore:
		if st.Count < c.N {
			return 0
		}
		return semaphoreWait
	case cost > c.capacity:
		return Never
	case c.Kind == Token:
		return c.bucketWait(st.backlog(now), cost)
	case c.Kind == Leaky:
		return c.leakyWait(st.backlog(now), cost, waitBudget)
	case c.Kind == Ban:
		return max(c.banLeft(st.Until, now), 0)
	case st.Count+cost <= c.capacity:
		return 0
	case c.Kind == Fixed:
		return st.Until - now
	default:
		return st.freedAt(st.Count+cost-c.N) - now
	}
}

// Charge records the cost, whether or not it fits.
func (c *Compiled) Charge(st *State, now, cost int64) {
	switch c.Kind {
	case Token:
		st.setBacklog(now, c.add(st.backlog(now), c.TimeFor(cost)))
	case Leaky:
		c.takeSlots(st, now, cost)
	case Fixed:
		if st.Count == 0 {
			st.Until = c.openUntil(st, now)
		}
		st.Count += min(cost, MaxCount-st.Count)
	case Sliding:
		c.record(st, now, min(cost, MaxCount-st.Count))
	case Semaphore:
		st.Until = Forever
		st.Count++
	}
}

// Amend adds delta to an earlier charge. A negative delta is a refund, and applies only while that
// charge still counts; otherwise permits that were held long enough could be refunded into a burst of
// any size. chargedUntil is the State's Until just after the charge. It identifies the window that was
// charged, or tells when a bucket had the tokens back anyway.
func (c *Compiled) Amend(st *State, now, delta, chargedUntil int64) {
	switch {
	case !c.IsRate():
	case delta > 0:
		c.Charge(st, now, delta)
	case c.Kind == Token && chargedUntil > now:
		st.setBacklog(now, c.sub(st.backlog(now), c.TimeFor(-delta)))
	case c.Kind == Fixed && st.Until == chargedUntil:
		st.uncount(now, -delta)
	case c.Kind == Sliding && chargedUntil > now:
		c.unrecord(st, now, -delta, chargedUntil)
	}
}

// Free gives back a semaphore's slot.
func (st *State) Free(now int64) { st.uncount(now, 1) }

func (st *State) uncount(now, n int64) {
	if st.Count -= n; st.Count <= 0 {
		st.Until, st.Count = now, 0
	}
}

// UsedFraction returns roughly how much of the limit is used by a State with this Until and Count: 0
// for none, 1 for all. The State need not be advanced.
func (c *Compiled) UsedFraction(until, count, now int64) float64 {
	switch {
	case until <= now:
		return 0
	case c.IsBucket():
		return float64(until-now) * c.fractionScale
	case c.IsBan():
		return c.banWeight(until, count, now)
	default:
		return float64(count) * c.fractionScale
	}
}
