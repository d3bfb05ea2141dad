package core

// A Revision is a limiter's policies as they stand between two updates. A caller that puts one request
// to several limiters can take their revisions at one instant, and then needs no lock against
// [Limiter.Update] while a store is slow to answer. Get one from [Limiter.Revision].
type Revision struct {
	limiter *Limiter
	plans   *compiledPlans
}

// Revision returns the policies that are in force.
func (l *Limiter) Revision() Revision { return Revision{l, l.plans.Load()} }

// Queues reports whether any of the policies can queue a request, or books it a leaky bucket's slot.
func (r Revision) Queues() bool { return r.plans.queues }
