package core

// An Event is something that an Observe function is told of.
type Event struct {
	Kind EventKind
	// Name is that of the Limiter or Shedder.
	Name string
	// Key and Plan are the refused request's. Keys are often secrets: mind where they are logged.
	Key, Plan string
	// Err is the refusal, which from a Limiter is a *RefusedError, or why the store is down.
	Err error
}

// An EventKind says what happened.
type EventKind string

// The kinds of event.
const (
	Refused       EventKind = "refused"
	ShadowRefused EventKind = "shadow-refused" // admitted, but a shadow limit would have refused it
	StoreDown     EventKind = "store-down"     // once for each outage
	StoreUp       EventKind = "store-up"       // once for each recovery
)

// refuse reports a refused claim and returns its error.
func (l *Limiter) refuse(c *claim, req *Request) error {
	err := c.refusal(false)
	if l.observe != nil {
		l.observe(Event{Refused, l.Name(), req.Key, req.Plan, err})
	}
	return err
}

// reportShadows reports an admitted claim if a shadow limit would have refused it.
func (l *Limiter) reportShadows(c *claim, req *Request) {
	exceeded := false
	for i, r := range c.readings() {
		exceeded = exceeded || r.Wait > 0 && c.set.Specs[i].Shadow
	}
	if !exceeded {
		return
	}
	l.shadowRefused.Add(1)
	if l.observe != nil {
		l.observe(Event{ShadowRefused, l.Name(), req.Key, req.Plan, c.refusal(true)})
	}
}

// reportShadows gives the slots back if Observe panics, since the caller then gets no Permit.
func (p *Permit) reportShadows(req *Request) {
	reported := false
	defer func() {
		if !reported {
			p.Release()
		}
	}()
	p.limiter.reportShadows(&p.claim, req)
	reported = true
}

func (l *Limiter) reportHealth(cause error) {
	kind := StoreDown
	if cause == nil {
		kind = StoreUp
	}
	if l.observe != nil {
		l.observe(Event{Kind: kind, Name: l.Name(), Err: cause})
	}
}
