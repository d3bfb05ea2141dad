package limits

import (
	"time"

	"go.uber.org/ratelimit"
)

// A leaky bucket gives each request a slot: a time at which it may start, evenly spaced from the
// others. The State's Until is the next free slot. So the backlog (see tokenbucket.go) is how long a
// new request would sleep, and also measures how full the queue is.

// leakyWait returns how long until the queue has room for the cost and the caller's sleep would fit
// its waitBudget. A shadow limit makes nobody sleep, so only the room counts.
func (c *Compiled) leakyWait(backlog Span, cost, waitBudget int64) int64 {
	wait := c.bucketWait(backlog, cost)
	if c.Shadow {
		return wait
	}
	return max(wait, backlog.Ns-waitBudget)
}

// Delay returns how long an admitted caller of a leaky bucket must wait for its first slot.
func (c *Compiled) Delay(r *Result, cost int64) time.Duration {
	return time.Duration(r.ResetAfter - c.TimeFor(cost).Ns)
}

// takeSlots books one slot for each unit of cost. A key gets a pacer only once a request has to wait,
// so a flood of one-off keys allocates none.
func (c *Compiled) takeSlots(st *State, now, cost int64) {
	first := now
	if st.Until > now {
		if st.Extra == nil {
			st.Extra = new(Extra)
		}
		first = st.Extra.pacer.take(now, st.Until, c.perToken.Ns)
	}
	st.setBacklog(now, Span{Ns: first - now + c.TimeFor(cost).Ns})
}

// A pacer gets slots from go.uber.org/ratelimit. That library's Take sleeps until the slot and cannot
// be cancelled, so the pacer also acts as its Clock, with a Sleep that returns at once. The request
// then does its own sleeping, and can watch its context.
type pacer struct {
	limiter        ratelimit.Limiter
	interval, last int64 // last is the latest slot that limiter has given out
	now            int64
}

// clockOffset keeps the pacer's clock above Unix zero, which the limiter reads as "never used".
const clockOffset = int64(maxPeriod) + 1

func (p *pacer) Now() time.Time      { return time.Unix(0, p.now+clockOffset) }
func (p *pacer) Sleep(time.Duration) {}

// take returns the next slot, given that the State is booked up to the time booked. The State is the
// authority: the library's limiter is first brought into step with it.
func (p *pacer) take(now, booked, interval int64) int64 {
	previous := booked - interval
	switch {
	case p.interval != interval || previous < p.last+interval && previous != p.last:
		// A ratelimit.Limiter can neither change its rate nor go back in time, so start a new one.
		p.limiter = ratelimit.New(1, ratelimit.Per(time.Duration(interval)), ratelimit.WithoutSlack, ratelimit.WithClock(p))
		p.interval = interval
		p.takeAt(previous)
	case previous != p.last:
		p.takeAt(previous) // skips the slots that were booked without the pacer
	}
	return p.takeAt(now)
}

func (p *pacer) takeAt(now int64) int64 {
	p.now = now
	p.last = p.limiter.Take().UnixNano() - clockOffset
	return p.last
}
