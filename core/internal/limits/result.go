package limits

// A Reading is a State as one request left it. What users ask of it is worked out only if they
// ask. Its times count from the moment of the decision.
type Reading struct {
	Wait  int64 // above 0 if this limit refused the request, and so was not charged
	Full  int64 // until the limit is unused again
	Count int64 // State.Count
	Next  int64 // windows: until more remains
}

// Read fills r, all but its Wait, from the state.
func (s *Spec) Read(r *Reading, st *State, now int64) {
	r.Full, r.Count, r.Next = st.Until-now, st.Count, st.Until-now
	switch {
	case s.Kind == Semaphore:
		r.Full, r.Next = 0, 0
	case s.Kind == Sliding && st.Count > 0:
		r.Next = st.freedAt(max(st.Count-s.N, 0)+1) - now
	}
}

func (r *Reading) backlog() Span { return Span{r.Full, r.Count} }

// Remaining returns the cost that would still be admitted, and how long until that grows.
func (s *Spec) Remaining(r *Reading) (remaining, growsAfter int64) {
	if !s.isBucket() {
		return max(s.capacity-r.Count, 0), r.Next
	}
	if r.Full == 0 {
		return s.capacity, 0
	}
	remaining = s.capacity - s.tokensIn(r.backlog())
	return remaining, s.bucketWait(r.backlog(), remaining+1)
}

// LineWait returns the least time that it takes to admit, one after another, requests whose costs
// add up to total. For a token bucket it is exact; for a semaphore, unknown and so 0.
func (s *Spec) LineWait(r *Reading, total int64) int64 {
	if s.Kind == Token {
		return s.bucketWait(r.backlog(), total)
	}
	short := total - max(s.N-r.Count, 0)
	if s.Kind == Semaphore || short <= 0 {
		return 0
	}
	return r.Next + min((short-1)/s.N, MaxBacklog/int64(s.Per))*int64(s.Per)
}

// TurnWait returns the time, above 0, to tell those who wait behind a request of the given cost.
func (s *Spec) TurnWait(r *Reading, cost int64) int64 {
	if s.Kind == Semaphore {
		return semaphoreWait
	}
	return max(s.LineWait(r, cost), 1)
}
