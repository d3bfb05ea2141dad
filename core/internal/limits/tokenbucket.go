package limits

import "math/bits"

// A bucket is kept as its backlog: the time until it is full again. Taking tokens adds the time
// that they need to come back, and a request fits while the backlog stays within that of an empty
// bucket. So nothing has to be refilled, and time passing changes no state.

// A Span is an exact length of time, Ns - Spare/N nanoseconds, where N is the limit's number and
// 0 <= Spare < N. Keeping the fraction is what stops a rate such as 3 a second from drifting.
type Span struct{ Ns, Spare int64 }

func (st *State) backlog(now int64) Span { return Span{st.Until - now, st.Count} }

func (st *State) setBacklog(now int64, b Span) {
	if b.Ns > MaxBacklog {
		b = Span{Ns: MaxBacklog}
	}
	st.Until, st.Count = now+b.Ns, b.Spare
}

// TimeFor returns the time that a bucket needs to get back so many tokens, at most MaxBacklog.
func (s *Spec) TimeFor(tokens int64) Span {
	if tokens == 1 {
		return s.unit // saves a division on nearly every request
	}
	return s.timeFor(tokens)
}

func (s *Spec) timeFor(tokens int64) Span {
	return s.span(bits.Mul64(uint64(tokens), uint64(s.period)))
}

// span converts a 128-bit number of ticks, each 1/N of a nanosecond.
func (s *Spec) span(hi, lo uint64) Span {
	if hi >= uint64(s.N) {
		return Span{Ns: MaxBacklog}
	}
	ns, rest := bits.Div64(hi, lo, uint64(s.N))
	switch {
	case ns >= uint64(MaxBacklog):
		return Span{Ns: MaxBacklog}
	case rest == 0:
		return Span{Ns: int64(ns)}
	default:
		return Span{int64(ns) + 1, s.N - int64(rest)}
	}
}

// ticks is the inverse of span, for a limit whose number is n.
func (b Span) ticks(n int64) (hi, lo uint64) {
	hi, lo = bits.Mul64(uint64(b.Ns), uint64(n))
	lo, borrow := bits.Sub64(lo, uint64(b.Spare), 0)
	return hi - borrow, lo
}

func (s *Spec) sum(a, b Span) Span {
	total := Span{a.Ns + b.Ns, a.Spare + b.Spare}
	if total.Spare >= s.N {
		return Span{total.Ns - 1, total.Spare - s.N}
	}
	return total
}

// less returns a - b, or zero if b is longer.
func (s *Spec) less(a, b Span) Span {
	rest := Span{a.Ns - b.Ns, a.Spare - b.Spare}
	if rest.Spare < 0 {
		rest = Span{rest.Ns + 1, rest.Spare + s.N}
	}
	if rest.Ns <= 0 {
		return Span{}
	}
	return rest
}

func (s *Spec) bucketWait(backlog Span, cost int64) int64 {
	return s.less(s.sum(backlog, s.TimeFor(cost)), s.full).Ns
}

// Spend is Wait, Charge and Read in one step, for a token bucket whose State has these fields.
func (s *Spec) Spend(r *Reading, until, count, now, cost int64) {
	var backlog Span
	if until > now {
		backlog = Span{until - now, count}
	}
	after := s.sum(backlog, s.TimeFor(cost))
	if r.Wait = s.less(after, s.full).Ns; cost > s.capacity {
		r.Wait = Never
	} else if r.Wait == 0 {
		backlog = after
	}
	r.Full, r.Count = backlog.Ns, backlog.Spare
}

// tokensIn returns the tokens that a backlog stands for, rounded up, at most the capacity.
func (s *Spec) tokensIn(backlog Span) int64 {
	if s.less(s.full, backlog).Ns == 0 {
		return s.capacity
	}
	hi, lo := backlog.ticks(s.N)
	tokens, rest := bits.Div64(hi, lo, uint64(s.period))
	return int64(tokens + min(rest, 1))
}

// rescale converts a backlog built up at fromN per period. A token is as many ticks at any rate.
func (s *Spec) rescale(backlog Span, fromN int64) Span {
	backlog = s.span(backlog.ticks(fromN))
	if s.Kind == Leaky {
		backlog.Spare = 0 // its slots fall on whole nanoseconds
	}
	return backlog
}
