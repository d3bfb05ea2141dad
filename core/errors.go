package core

import (
	"errors"
	"fmt"
	"time"

	"github.com/sluice/sluice/core/internal/limits"
	"github.com/sluice/sluice/core/internal/store"
)

var (
	// ErrLimited matches every [*RefusedError].
	ErrLimited = errors.New("sluice: limit exceeded")
	// ErrUnavailable means that the [Store] did not answer, and either [Config].FailClosed is set or the
	// call, such as Reset, has no meaning without it.
	ErrUnavailable = store.ErrUnavailable
	// ErrNegativeCost means that a [Request] had a cost below 0.
	ErrNegativeCost = errors.New("sluice: negative cost")
	// ErrBadPolicy means that the Policy of a [Request] is not valid. The error says why.
	ErrBadPolicy = errors.New("sluice: bad Request.Policy")
)

func negativeCost(cost int) error { return fmt.Errorf("%w: Request.Cost is %d", ErrNegativeCost, cost) }

// A RefusedError says which limit refused a request, and when to come back. It never holds the key.
type RefusedError struct {
	// Usage is that of the exceeded limit with the longest wait. Its BannedFor tells of a ban.
	Usage
	// RetryAfter is the time until the same request is admitted, if no other comes first. For a
	// semaphore, whose wait nobody knows, it is one second.
	RetryAfter time.Duration
	// Never means that waiting cannot help: the cost is more than the limit can hold, or the limit is
	// Blocked. RetryAfter is then 0.
	Never bool
	// Unsettled means that the refusal is due only to provisional requests that are not yet released, and
	// that this one could wait no longer. The key may have done nothing wrong. RetryAfter is at most a second.
	Unsettled bool

	usages []Usage // nil for a policy of one limit, whose usage is the embedded one
}

func (e *RefusedError) Error() string {
	if e.Never {
		return fmt.Sprintf("sluice: limit %q (%v) can never admit this request", e.Name, e.Limit)
	}
	if e.BannedFor > 0 {
		return fmt.Sprintf("sluice: limit %q (%v): the key is banned, retry after %v", e.Name, e.Limit, e.RetryAfter)
	}
	return fmt.Sprintf("sluice: limit %q (%v) exceeded, retry after %v", e.Name, e.Limit, e.RetryAfter)
}

// Unwrap returns [ErrLimited].
func (e *RefusedError) Unwrap() error { return ErrLimited }

// Usages returns the key's use of every limit, in the policy's order.
func (e *RefusedError) Usages() []Usage { return e.AppendUsages(nil) }

// AppendUsages appends [RefusedError.Usages] to dst, and so need not allocate.
func (e *RefusedError) AppendUsages(dst []Usage) []Usage {
	if e.usages == nil {
		return append(dst, e.Usage)
	}
	return append(dst, e.usages...)
}

// refusal builds the error for the limit that refused with the longest wait. It looks only at enforced
// limits or, if shadow is set, only at shadow limits. It returns nil if none of them refused.
func (d *decision) refusal(shadow bool) *RefusedError {
	worst, wait := 0, int64(0)
	for i, r := range d.results()[:d.set.Visible] {
		if r.Wait > wait && d.set.Limits[i].Shadow == shadow {
			worst, wait = i, r.Wait
		}
	}
	if wait == 0 {
		return nil
	}
	e := &RefusedError{Never: wait == limits.Never, Unsettled: d.isUnsettled()}
	d.readUsage(&e.Usage, worst)
	if !e.Never {
		e.RetryAfter = time.Duration(wait)
	}
	if d.set.Visible > 1 {
		e.usages = d.appendUsages(nil)
	}
	return e
}
