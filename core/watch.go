package core

// This file has what a program that watches a Limiter needs besides Stats and Peek.

// Outcomes returns the three counters of [Stats] that have these names. It does not count the keys, so it is
// cheap to call often however many there are.
func (l *Limiter) Outcomes() (admitted, refused, shadowRefused uint64) {
	shadowRefused = l.shadowRefused.Load() // first, since each of these has been counted as admitted
	admitted, refused = l.table.Outcomes()
	return admitted, refused, shadowRefused
}

// HasRequestPolicies reports whether a request has brought its own Request.Policy since [New] or the last
// [Limiter.Update]. If so, [Limiter.Policies] does not say what applies to every key.
func (l *Limiter) HasRequestPolicies() bool { return l.plans.Load().requested.slots.Load() != nil }
