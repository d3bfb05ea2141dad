package limits

import (
	"math"
	"math/bits"
)

// A bucket, token or leaky, is stored as its backlog: the time until it is full again. Taking tokens
// adds the time that they need to come back, and a request fits if the backlog then is no more than
// that of an empty bucket. So nothing has to be refilled, and time passing changes no state. This is
// the generic cell rate algorithm (GCRA), in exact integers.

// A Span is an exact length of time. Ns is the time rounded up to whole nanoseconds, and RoundedUp is
// by how much, in ticks. A tick is 1/N of a nanosecond, where N is the limit's number, so 0 <=
// RoundedUp < N. Keeping the fraction stops a rate such as 3 a second from drifting.
type Span struct{ Ns, RoundedUp int64 }

func (st *State) backlog(now int64) Span { return Span{st.Until - now, st.Count} }

func (st *State) setBacklog(now int64, b Span) {
	if b.Ns > MaxBacklog {
		b = Span{Ns: MaxBacklog}
	}
	st.Until, st.Count = now+b.Ns, b.RoundedUp
}

// TimeFor returns the time that a bucket needs to get back so many tokens, at most MaxBacklog.
func (c *Compiled) TimeFor(tokens int64) Span {
	if tokens == 1 {
		return c.perToken // saves a division on nearly every request
	}
	return c.timeFor(tokens)
}

func (c *Compiled) timeFor(tokens int64) Span {
	return c.span(bits.Mul64(uint64(tokens), uint64(c.period)))
}

// span converts a 128-bit number of ticks to a Span of at most MaxBacklog.
func (c *Compiled) span(hi, lo uint64) Span {
	if hi >= uint64(c.N) {
		return Span{Ns: MaxBacklog}
	}
	ns, rest := bits.Div64(hi, lo, uint64(c.N))
	switch {
	case ns >= uint64(MaxBacklog):
		return Span{Ns: MaxBacklog}
	case rest == 0:
		return Span{Ns: int64(ns)}
	default:
		return Span{int64(ns) + 1, c.N - int64(rest)}
	}
}

// ticks is the inverse of span, for a limit whose number is n.
func (b Span) ticks(n int64) (hi, lo uint64) {
	hi, lo = bits.Mul64(uint64(b.Ns), uint64(n))
	lo, borrow := bits.Sub64(lo, uint64(b.RoundedUp), 0)
	return hi - borrow, lo
}

func (c *Compiled) add(a, b Span) Span {
	total := Span{a.Ns + b.Ns, a.RoundedUp + b.RoundedUp}
	if total.RoundedUp >= c.N {
		return Span{total.Ns - 1, total.RoundedUp - c.N}
	}
	return total
}

// sub returns a - b, or zero if b is longer.
func (c *Compiled) sub(a, b Span) Span {
	rest := Span{a.Ns - b.Ns, a.RoundedUp - b.RoundedUp}
	if rest.RoundedUp < 0 {
		rest = Span{rest.Ns + 1, rest.RoundedUp + c.N}
	}
	if rest.Ns <= 0 {
		return Span{}
	}
	return rest
}

// bucketWait returns how long until a bucket with this backlog has room for the cost.
func (c *Compiled) bucketWait(backlog Span, cost int64) int64 {
	return c.sub(c.add(backlog, c.TimeFor(cost)), c.whenEmpty).Ns
}

// TakeTokens decides one request against a token bucket, given its State's Until and Count, and fills r.
// It is the fast form of Wait, Charge and FillResult. It stores nothing: the caller saves the new backlog,
// which is in r's ResetAfter and Count.
func (c *Compiled) TakeTokens(r *Result, until, count, now, cost int64) {
	var backlog Span
	if until > now {
		backlog = Span{until - now, count}
	}
	after := c.add(backlog, c.TimeFor(cost))
	if r.Wait = c.sub(after, c.whenEmpty).Ns; cost > c.capacity {
		r.Wait = Never
	} else if r.Wait == 0 {
		backlog = after
	}
	r.ResetAfter, r.Count = backlog.Ns, backlog.RoundedUp
}

// tokensOwed returns the tokens that a backlog stands for, rounded up, a debt included.
func (c *Compiled) tokensOwed(backlog Span) int64 {
	hi, lo := backlog.ticks(c.N)
	if hi >= uint64(c.period)/2 {
		return math.MaxInt64
	}
	tokens, rest := bits.Div64(hi, lo, uint64(c.period))
	return int64(tokens + min(rest, 1))
}

// rescale converts a backlog that was built up at fromN per period to the same number of tokens at
// this limit's rate. The number of ticks stays the same, since at any N a token takes as many ticks as
// the period has nanoseconds.
func (c *Compiled) rescale(backlog Span, fromN int64) Span {
	backlog = c.span(backlog.ticks(fromN))
	if c.Paces() {
		backlog.RoundedUp = 0 // a leaky bucket books only whole nanoseconds
	}
	return backlog
}
