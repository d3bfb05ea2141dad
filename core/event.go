package core

import "context"

// An Event is something that an Observe function is told of.
type Event struct {
	Kind EventKind
	// Name is that of the Limiter or Shedder.
	Name string
	// Context is the request's, for its trace or its logger, and may have ended. Where there is no request
	// it is context.Background.
	Context context.Context
	// Key and Plan are the request's. Keys are often secrets: mind where they are logged.
	Key, Plan string
	// Route is that of the Work which a Shedder refused.
	Route string
	// Usage is that of the limit which refused, banned or warned.
	Usage Usage
	// Err is the refusal, which from a Limiter is a *RefusedError, or why the store is down.
	Err error
}

// An EventKind says what happened.
type EventKind string

// The kinds of event.
const (
	Refused       EventKind = "refused"        // a Limiter or a Shedder turned a request down
	ShadowRefused EventKind = "shadow-refused" // admitted, but a shadow limit would have refused it
	Warning       EventKind = "warning"        // a charge has crossed the share of Limit.WarnAt
	Banned        EventKind = "banned"         // once for each ban, a shadow limit's too
	StoreDown     EventKind = "store-down"     // once for each outage
	StoreUp       EventKind = "store-up"       // once for each recovery
)

// tell sends Observe an event about a request.
func (l *Limiter) tell(ctx context.Context, kind EventKind, req *Request, usage Usage, err error) {
	if l.observe != nil {
		l.observe(Event{Kind: kind, Name: l.Name(), Context: ctx, Key: req.Key, Plan: req.Plan, Usage: usage, Err: err})
	}
}

// refuse starts any ban that a refused request has earned, tells Observe, and returns the request's error.
func (l *Limiter) refuse(ctx context.Context, d *decision, req *Request, plan *plan) error {
	if plan.all.HasBan {
		d.set.ApplyBans(d.results()) // again, since a queue may have put in a shorter wait
		l.startBan(ctx, d, req, plan, false)
	}
	err := d.refusal(false)
	if l.observe != nil {
		l.tell(ctx, Refused, req, err.Usage, err)
	}
	return err
}

// reportAdmitted tells Observe of the warnings that an admitted decision crossed. If a shadow limit would
// have refused it, it counts that, tells Observe, and starts any shadow ban.
func (l *Limiter) reportAdmitted(ctx context.Context, d *decision, req *Request, plan *plan) {
	l.warnAdmitted(ctx, d, req)
	exceeded := false
	for i, r := range d.results()[:d.set.Visible] {
		exceeded = exceeded || r.Wait > 0 && d.set.Limits[i].Shadow
	}
	if !exceeded {
		return
	}
	l.shadowRefused.Add(1)
	if plan.all.HasBan {
		d = new(*d) // the permit keeps its own
		l.startBan(ctx, d, req, plan, true)
	}
	if l.observe != nil {
		err := d.refusal(true)
		l.tell(ctx, ShadowRefused, req, err.Usage, err)
	}
}

// report is Limiter.reportAdmitted for a request that holds slots. If Observe panics the caller never gets
// the Permit, so it is released here.
func (p *Permit) report(ctx context.Context, req *Request, plan *plan) {
	reported := false
	defer func() {
		if !reported {
			p.Release()
		}
	}()
	if p.set.HasWarning || p.queued != nil && p.queued.set.HasWarning {
		p.origin = &origin{ctx, req.Key, req.Plan}
	}
	if p.queued != nil {
		p.limiter.warnAdmitted(ctx, &p.queued.decision, req)
	}
	p.limiter.reportAdmitted(ctx, &p.decision, req, plan)
	reported = true
}

// reportHealth tells Observe that the Store has gone down or, if cause is nil, that it is back.
func (l *Limiter) reportHealth(cause error) {
	kind := StoreDown
	if cause == nil {
		kind = StoreUp
	}
	if l.observe != nil {
		l.observe(Event{Kind: kind, Name: l.Name(), Context: context.Background(), Err: cause})
	}
}
