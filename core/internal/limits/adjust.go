package limits

// Adjust adds delta to a rate's usage, whether or not it fits. Unlike a refund, a negative delta belongs
// to no earlier charge: it comes off whatever is used, down to nothing.
func (c *Compiled) Adjust(st *State, now, delta int64) {
	switch {
	case !c.IsRate() || delta == 0:
	case delta > 0:
		c.Charge(st, now, delta)
	case c.KeepsLog():
		for left := -delta; left > 0 && len(st.log()) > 0; { // newest first, as those would count longest
			last := st.log()[len(st.log())-1]
			c.unrecordAt(st, now, left, len(st.log())-1)
			left -= last.Cost
		}
	default:
		c.Amend(st, now, delta, st.Until)
	}
}

// CreditEnds returns until when a negative Adjust that is made now can matter, if it must be put off.
func (c *Compiled) CreditEnds(st *State, now int64) int64 {
	switch {
	case c.IsBucket():
		return max(st.Until, now+c.whenEmpty.Ns)
	case c.Kind == Fixed && st.Count > 0:
		return st.Until
	default:
		return c.openUntil(st, now)
	}
}
