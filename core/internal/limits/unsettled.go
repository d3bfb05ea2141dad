package limits

// Unsettled is the hidden semaphore that counts a key's provisional charges: those that may yet be
// refunded. It never refuses. A provisional request takes a slot together with its charge and frees it
// together with its refund, so a refusal's results say how many charges were open, in every process.
// It is the last limit of its set.
var Unsettled = func() *Compiled {
	c := compile(New(Semaphore, MaxN, 0), "", "unsettled")
	c.Hidden = true
	return c
}()

// OpenCharges returns how many provisional charges the key had when the set gave these results. It is
// 0 for a set that does not count them.
func (s *Set) OpenCharges(results []Result) int64 {
	if last := len(s.Limits) - 1; last >= 0 && s.Limits[last] == Unsettled {
		return results[last].Count
	}
	return 0
}

// FitsAfterRefund reports whether the limit, which refused the cost with the result r, would admit it
// if so much of the key's usage were refunded.
func (c *Compiled) FitsAfterRefund(r *Result, cost, refund int64) bool {
	switch {
	case !c.TakesRefunds() || r.Wait == Never:
		return false
	case c.IsBucket():
		return c.bucketWait(c.sub(r.backlog(), c.TimeFor(refund)), cost) == 0
	default:
		return max(r.Count-refund, 0)+cost <= c.capacity
	}
}
