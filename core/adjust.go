package core

import (
	"context"

	"github.com/sluice/sluice/core/internal/limits"
)

// Adjust adds delta to what the request's key has used of each rate and quota of its policy, and returns
// what [Limiter.Peek] would then. It is for usage that is learnt of elsewhere, as by a webhook, and with a
// negative delta for a credit. It never refuses: usage may pass the limit, also during a ban. It never
// goes below 0, and a leaky bucket takes no credit.
//
// If a [Store] does not answer, even with FailClosed, the change is made in this process and sent to the
// Store later, and the usages are Local. On an error nothing has changed.
func (l *Limiter) Adjust(ctx context.Context, req Request, delta int) ([]Usage, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	d, plan, err := l.inspect(&req)
	if err != nil {
		return nil, err
	}
	change := min(max(int64(delta), -limits.MaxCount), limits.MaxCount)
	l.adjust(&d, req.Key, plan.all, change, int64(l.maxWait))
	l.queues.wake(d.key)
	l.warn(ctx, &d, &req, change, nil)
	return d.appendUsages(nil), nil
}
