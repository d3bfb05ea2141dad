package limits

import "time"

// A fixed window's State is the cost charged so far and the time at which the window ends. This file
// works out that end, which for an aligned window depends on a time zone and its clock changes.

// openUntil returns the end of a fixed window that opens now.
func (c *Compiled) openUntil(st *State, now int64) int64 {
	if c.Aligned {
		return st.WindowEnd
	}
	return now + int64(c.Per)
}

// WindowEnd returns the end of the aligned window that t is in: when the location's clocks next
// reach a multiple of the period, or the first day of a month.
func (c *Compiled) WindowEnd(t time.Time) time.Time {
	t = t.In(c.Loc)
	clock := localClock(t)
	target := c.nextEdge(clock)
	for {
		end := t.Add(target - clock)
		_, change := t.ZoneBounds()
		// The end stands if no clock change comes before it. ZoneBounds gives no change for a fixed zone,
		// and one that is not after t on the last day of a leap year. If the clocks go back exactly at the
		// end, a window of up to an hour ends there, and a longer one runs on through the repeated time.
		if !change.After(t) || end.Before(change) || end.Equal(change) && c.Per <= time.Hour {
			return end
		}
		if t, clock = change, localClock(change); clock >= target {
			return t // the clocks jumped over the target
		}
	}
}

// nextEdge returns what the clocks will show when the next window begins. Weeks start on Monday.
func (c *Compiled) nextEdge(clock time.Duration) time.Duration {
	const day, week = 24 * time.Hour, 7 * 24 * time.Hour
	if c.Monthly {
		return c.nextMonth(clock)
	}
	sinceOrigin := clock
	if c.Per%week == 0 {
		sinceOrigin += 3 * day // Unix time began on a Thursday
	}
	return clock + c.Per - sinceOrigin%c.Per
}

// localClock returns what the clocks show at t, as the time since they showed 1970.
func localClock(t time.Time) time.Duration {
	_, offset := t.Zone()
	return time.Duration(t.UnixNano()) + time.Duration(offset)*time.Second
}
