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

// refuse tells Observe of a refused request, and returns the request's error.
func (l *Limiter) refuse(d *decision, req *Request) error {
	err := d.refusal(false)
	if l.observe != nil {
		l.observe(Event{Refused, l.Name(), req.Key, req.Plan, err})
	}
	return err
}

// reportShadows counts an admitted request, and tells Observe of it, if a shadow limit would have
// refused it.
func (l *Limiter) reportShadows(d *decision, req *Request) {
	exceeded := false
	for i, r := range d.results() {
		exceeded = exceeded || r.Wait > 0 && d.set.Limits[i].Shadow
	}
	if !exceeded {
		return
	}
	l.shadowRefused.Add(1)
	if l.observe != nil {
		l.observe(Event{ShadowRefused, l.Name(), req.Key, req.Plan, d.refusal(true)})
	}
}

// reportShadows is Limiter.reportShadows for a request that holds slots. If Observe panics the caller
// never gets the Permit, so it is released here.
func (p *Permit) reportShadows(req *Request) {
	reported := false
	defer func() {
		if !reported {
			p.Release()
		}
	}()
	p.limiter.reportShadows(&p.decision, req)
	reported = true
}

// reportHealth tells Observe that the Store has gone down or, if cause is nil, that it is back.
func (l *Limiter) reportHealth(cause error) {
	kind := StoreDown
	if cause == nil {
		kind = StoreUp
	}
	if l.observe != nil {
		l.observe(Event{Kind: kind, Name: l.Name(), Err: cause})
	}
}
