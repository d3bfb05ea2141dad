package limits

import "math"

// A State is one key's use of one limit. The zero State is an unused limit.
type State struct {
	// Until is when the limit is unused again, and the state can be forgotten.
	Until int64
	// Count is the cost within a window, the permits that hold a semaphore, or the Spare of a
	// bucket's backlog.
	Count int64
	// Extra is nil unless the kind needs more.
	Extra *Extra
}

// Extra is the part of a State that needs pointers.
type Extra struct {
	Log   []Record // a sliding window's admissions, oldest first
	pacer pacer
}

// Held is the Until of a semaphore that has permits out.
const Held = math.MaxInt64

// Advance forgets what has expired by now. The other methods expect an advanced State.
func (s *Spec) Advance(st *State, now int64) {
	if st.Until <= now {
		st.Until, st.Count = now, 0
	}
	if s.Kind == Sliding {
		st.dropExpired(now)
	}
}

// Adopt carries usage over from a limit of the same shape, and reports whether it had to be capped at
// this one. Only buckets need it: their state is a time, which means another amount at another rate.
func (s *Spec) Adopt(st *State, from *Spec, now int64) (capped bool) {
	if !s.isBucket() || from.N == s.N && from.capacity == s.capacity {
		return false
	}
	backlog := s.rescale(st.backlog(now), from.N)
	if capped = s.less(backlog, s.full).Ns > 0; capped {
		backlog = s.full
	}
	st.setBacklog(now, backlog)
	return capped
}

// Wait returns how long until the cost is admitted: 0 for now, or Never. A leaky bucket admits a
// caller into its queue, but only if the turn comes within patience.
func (s *Spec) Wait(st *State, now, cost, patience int64) int64 {
	switch {
	case s.Kind == Semaphore:
		if st.Count < s.N {
			return 0
		}
		return semaphoreWait
	case cost > s.capacity:
		return Never
	case s.Kind == Token:
		return s.bucketWait(st.backlog(now), cost)
	case s.Kind == Leaky:
		return s.leakyWait(st.backlog(now), cost, patience)
	case st.Count+cost <= s.capacity:
		return 0
	case s.Kind == Fixed:
		return st.Until - now
	default:
		return st.freedAt(st.Count+cost-s.N) - now
	}
}

// Charge records the cost, whether or not it fits.
func (s *Spec) Charge(st *State, now, cost int64) {
	switch s.Kind {
	case Token:
		st.setBacklog(now, s.sum(st.backlog(now), s.TimeFor(cost)))
	case Leaky:
		s.takeSlots(st, now, cost)
	case Fixed:
		if st.Count == 0 {
			st.Until = now + s.window()
		}
		st.Count += min(cost, MaxCount-st.Count)
	case Sliding:
		s.record(st, now, min(cost, MaxCount-st.Count))
	case Semaphore:
		st.Until = Held
		st.Count++
	}
}

// Amend changes an earlier charge by delta. The receipt is the State's Until just after that
// charge: it tells the window that was charged from later ones, and when a bucket had the tokens back
// anyway. Without that, permits that are held long enough could be refunded into any size of burst.
func (s *Spec) Amend(st *State, now, delta, receipt int64) {
	switch {
	case !s.Timed():
	case delta > 0:
		s.Charge(st, now, delta)
	case s.Kind == Token && receipt > now:
		st.setBacklog(now, s.less(st.backlog(now), s.TimeFor(-delta)))
	case s.Kind == Fixed && st.Until == receipt:
		st.uncount(now, -delta)
	case s.Kind == Sliding && receipt > now:
		s.unrecord(st, now, -delta, receipt)
	}
}

// Free gives back a semaphore's slot.
func (st *State) Free(now int64) { st.uncount(now, 1) }

func (st *State) uncount(now, n int64) {
	if st.Count -= n; st.Count <= 0 {
		st.Until, st.Count = now, 0
	}
}

// Share returns roughly how much of the limit a State with these fields has used: 0 for none, 1
// for all. The State need not be advanced.
func (s *Spec) Share(until, count, now int64) float64 {
	switch {
	case until <= now:
		return 0
	case s.isBucket():
		return float64(until-now) * s.shareScale
	default:
		return float64(count) * s.shareScale
	}
}
