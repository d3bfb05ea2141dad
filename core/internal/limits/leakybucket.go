package limits

import (
	"time"

	"go.uber.org/ratelimit"
)

// A leaky bucket hands out evenly spaced slots. Its State's Until is the next free slot, so its
// backlog is both a newcomer's wait and the length of the queue.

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

// takeSlots books as many slots as the cost. A key needs no pacer until somebody has to wait, so a
// flood of one-off keys allocates none.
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

// A pacer draws slots from go.uber.org/ratelimit. Take would sleep until the slot and cannot be
// cancelled, so the pacer is also its Clock, one whose Sleep returns at once. The caller does the
// waiting, with its context.
type pacer struct {
	limiter        ratelimit.Limiter
	interval, last int64 // last is the latest slot that the limiter knows of
	now            int64
}

// clockOffset keeps the pacer's clock above Unix zero, which the limiter reads as "never used".
const clockOffset = int64(maxPeriod) + 1

func (p *pacer) Now() time.Time      { return time.Unix(0, p.now+clockOffset) }
func (p *pacer) Sleep(time.Duration) {}

// take returns the next slot of a schedule that is booked until the given time.
func (p *pacer) take(now, booked, interval int64) int64 {
	previous := booked - interval
	switch {
	case p.interval != interval || previous < p.last+interval && previous != p.last:
		// The limiter can neither change its rate nor go back.
		p.limiter = ratelimit.New(1, ratelimit.Per(time.Duration(interval)), ratelimit.WithoutSlack, ratelimit.WithClock(p))
		p.interval = interval
		p.takeAt(previous)
	case previous != p.last:
		p.takeAt(previous) // catches up with slots booked without it, in one step however many
	}
	return p.takeAt(now)
}

func (p *pacer) takeAt(now int64) int64 {
	p.now = now
	p.last = p.limiter.Take().UnixNano() - clockOffset
	return p.last
}
