package core

import (
	"context"

	"github.com/sluice/sluice/core/internal/limits"
)

// This file sends the Warning events. Each comes from the one charge that crossed the limit's share in the
// store. A charge that a process makes alone, while its Store does not answer, crosses nothing until the
// Store has it, and the Store then reports it to warnLate.

// An origin is what a Permit remembers of its request, for a warning that a late cost causes.
type origin struct {
	ctx       context.Context
	key, plan string
}

// warn tells Observe of each limit whose share was crossed by the cost that left the decision's results.
// It passes over limits that refused in charged, which are the results of the charge itself.
func (l *Limiter) warn(ctx context.Context, d *decision, req *Request, cost int64, charged []limits.Result) {
	if !d.set.HasWarning || d.isLocal() {
		return
	}
	for i, lim := range d.set.Limits[:d.set.Visible] {
		if (charged == nil || charged[i].Wait == 0) && lim.Crossed(&d.results()[i], cost) {
			l.warnings.Add(1)
			l.tell(ctx, Warning, req, d.usage(i), nil)
		}
	}
}

// warnAdmitted is warn for the cost with which a decision was admitted.
func (l *Limiter) warnAdmitted(ctx context.Context, d *decision, req *Request) {
	l.warn(ctx, d, req, d.cost, d.results())
}

// settleAndWarn is Permit.settle for a delta above 0, under a limit that warns. It tells Observe last, so
// that a panic there leaves the permit settled.
func (p *Permit) settleAndWarn(delta int64) {
	l, settled := p.limiter, make([]decision, 0, 2)
	charged := []*decision{&p.decision}
	if p.queued != nil {
		charged = []*decision{&p.queued.decision, &p.decision}
	}
	for _, d := range charged {
		var after decision
		l.amend(d, delta, !p.freed && d.set.HasSemaphore, after.newCall("", d.set, 0).Results)
		settled = append(settled, after)
	}
	l.queues.wake(p.key)
	p.limiter = nil
	for i, d := range charged {
		l.warn(p.origin.ctx, &settled[i], &Request{Key: p.origin.key, Plan: p.origin.plan}, delta, d.results())
	}
}

// warnLate is told by a Store of a crossing that no caller was waiting for.
func (l *Limiter) warnLate(key string, lim *limits.Compiled, result limits.Result) {
	d := decision{set: limits.NewSet(lim), inline: [inlineLimits]limits.Result{result}}
	l.warnings.Add(1)
	l.tell(context.Background(), Warning, &Request{Key: key}, d.usage(0), nil)
}
