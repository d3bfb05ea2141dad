package core

// Stats are a limiter's counters, in this process, since it was made.
type Stats struct {
	// Admitted and Refused count decisions; ErrUnavailable is a refusal. A caller that gives up waiting is
	// in neither.
	Admitted, Refused uint64
	// ShadowRefused counts the admitted requests that a shadow limit would have refused.
	ShadowRefused uint64
	// Warnings counts the Warning events, and Bans the bans that were started, without a shadow limit's.
	Warnings, Bans uint64
	// Keys is how many keys are in memory now, for the limit that has the most.
	Keys int
	// Evicted counts the times that a key's usage was forgotten to stay within MaxKeys.
	Evicted uint64
	// Shared reports that the limiter has a Store, and StoreDown that it is in an outage.
	Shared, StoreDown bool
	// LocalDecisions counts the decisions that this process made alone, on its share of the limits, because
	// the Store had not answered.
	LocalDecisions uint64
	// Processes is how many processes, this one included, were last seen to have a limiter of this name in
	// the Store. It is 0 without a Store.
	Processes int
}

// Stats returns the counters. To count the keys it walks the table, at most once a second and
// without holding up requests.
func (l *Limiter) Stats() Stats {
	stats := l.stats()
	stats.ShadowRefused = l.shadowRefused.Load()
	stats.Warnings, stats.Bans = l.warnings.Load(), l.bans.Load()
	return stats
}
