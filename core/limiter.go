package core

import (
	"cmp"
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/core/internal/limits"
	"github.com/sluice/sluice/core/internal/memory"
	"github.com/sluice/sluice/core/internal/store"
)

// A Limiter checks a policy for each key. It is safe for concurrent use.
type Limiter struct {
	plans atomic.Pointer[compiledPlans]
	stores
	observe func(Event)
	name    string
	maxWait time.Duration
	maxKeys int

	queues                        waitQueues // the callers that are waiting in this process
	shadowRefused, warnings, bans atomic.Uint64

	largestProvisional atomic.Int64 // the largest cost of a provisional request that was admitted
}

// A Request is one piece of work that asks to go ahead.
type Request struct {
	// Key says whose limit it counts against. Any string will do, of any length.
	Key string
	// Plan chooses a policy from Config.Plans.
	Plan string
	// Cost is how much of each limit it takes; 0 means 1. A semaphore counts one whatever the cost.
	Cost int
	// Policy, unless it is empty, applies in place of Plan: this key's own numbers, as from a database row.
	// Usage belongs to the key and the shape, so a changed number takes effect at once and keeps what was
	// used. The caller may reuse the slice after the call. A bad policy is an ErrBadPolicy.
	Policy Policy
	// Provisional says that Permit.SetCost may lower the cost. A provisional request that is refused only
	// because of others that are not yet released waits for them, up to MaxWait, whichever process has them.
	Provisional bool
}

// New returns a Limiter, or an error that names the field at fault and its value.
func New(cfg Config) (*Limiter, error) {
	if err := cfg.validate(); err != nil {
		return nil, fmt.Errorf("sluice: Config.%w", err)
	}
	l := &Limiter{
		observe: cfg.Observe,
		name:    cmp.Or(cfg.Name, defaultName),
		maxWait: min(cmp.Or(cfg.MaxWait, defaultMaxWait), time.Duration(limits.MaxBacklog)),
		maxKeys: cmp.Or(cfg.MaxKeys, defaultMaxKeys),
	}
	binding := store.Binding{
		Name: cfg.Name, FailClosed: cfg.FailClosed, MaxKeys: l.maxKeys, OnHealth: l.reportHealth, OnWarning: l.warnLate,
	}
	if err := l.open(cfg.Store, binding); err != nil {
		return nil, fmt.Errorf("sluice: Config.Store: %w", err)
	}
	l.install(cfg.Policy, cfg.Plans)
	return l, nil
}

// MustNew is like [New], but panics on a bad Config.
func MustNew(cfg Config) *Limiter {
	l, err := New(cfg)
	if err != nil {
		panic(err)
	}
	return l
}

// Name returns the limiter's name.
func (l *Limiter) Name() string { return l.name }

// Acquire charges the request to its key, after waiting its turn if a limit has a queue. Release the
// Permit when the work is done.
//
// The error is a [*RefusedError], the context's error, [ErrNegativeCost], [ErrBadPolicy] or
// [ErrUnavailable]. On any error nothing is charged, except a leaky bucket's slot. A wait that is known to
// pass MaxWait or the context's deadline is refused at once.
func (l *Limiter) Acquire(ctx context.Context, req Request) (p Permit, err error) {
	err = l.Revision().Acquire(ctx, &req, &p)
	return // bare, because go vet reports "return p, err" as copying a Permit
}

// Acquire is [Limiter.Acquire], starting from the revision's policies. It fills in p, which must be a
// zero Permit, and so saves middleware the copying of one.
func (r Revision) Acquire(ctx context.Context, req *Request, p *Permit) (err error) {
	l := r.limiter
	if req.Cost < 0 {
		return negativeCost(req.Cost)
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	// The key is hashed first, so that the processor can overlap that with the search for a request's policy.
	p.key, p.cost = l.table.Key(req.Key), int64(max(req.Cost, 1))
	var plan *plan
	if len(req.Policy) == 0 { // planFor, which is too large to be inlined
		plan = r.plans.find(req.Plan)
	} else if plan, err = r.plans.requestedPlan(req.Policy); err != nil {
		*p = Permit{}
		return err
	}

	var admitted bool
	switch {
	case req.Provisional && plan.provisional != nil:
		admitted, err = l.takeProvisional(ctx, p, req, plan.provisional)
	case plan.fastPath:
		p.set = plan.all
		p.at, admitted = l.table.TakeTokens(p.key, p.set, p.cost, p.inline[:1])
	case plan.queue == nil:
		admitted, err = l.take(ctx, &p.decision, req.Key, plan.all, 0, memory.ChargeAndCount)
	default:
		admitted, err = l.takeInTurn(ctx, p, req, plan, l.maxWait)
		l.count(p.key, admitted, err)
	}
	if err == nil && !admitted {
		err = l.refuse(ctx, &p.decision, req, plan)
	}
	if err != nil {
		*p = Permit{}
		return err
	}
	p.limiter = l
	if plan.reports || p.queued != nil { // an update may have brought a warning during the wait
		p.report(ctx, req, plan)
	}
	return nil
}

// Allow reports whether one request for the key may go ahead now, and charges it if so. It never
// waits for a queue, and it holds no slot afterwards.
func (l *Limiter) Allow(ctx context.Context, key string) bool {
	if ctx.Err() != nil {
		return false
	}
	plan := l.plans.Load().find("")
	if plan.fastPath && l.observe == nil {
		var result [1]limits.Result
		_, admitted := l.table.TakeTokens(l.table.Key(key), plan.all, 1, result[:])
		return admitted
	}
	return l.allow(ctx, key, plan)
}

// allow is Allow off the fast path.
func (l *Limiter) allow(ctx context.Context, key string, plan *plan) bool {
	d := decision{key: l.table.Key(key), cost: 1}
	var admitted bool
	var err error
	if plan.queue == nil {
		admitted, err = l.take(ctx, &d, key, plan.all, 0, memory.ChargeAndCount)
	} else {
		admitted, err = l.takeUnlessWaiters(ctx, &d, key, plan)
		l.count(d.key, admitted, err)
	}
	if !admitted {
		if err == nil && (l.observe != nil || plan.all.HasBan) {
			_ = l.refuse(ctx, &d, &Request{Key: key}, plan)
		}
		return false
	}
	if plan.all.HasSemaphore {
		l.settle(&d, 0, true)
	}
	if plan.reports {
		l.reportAdmitted(ctx, &d, &Request{Key: key}, plan)
	}
	return true
}

// Peek returns the key's use of each limit of the request's policy. It charges nothing, and starts no ban.
// The request would pass after the longest Wait of the enforced limits.
func (l *Limiter) Peek(ctx context.Context, req Request) ([]Usage, error) {
	d, plan, err := l.inspect(&req)
	if err == nil {
		_, err = l.take(ctx, &d, req.Key, plan.all, int64(l.maxWait), memory.Peek)
	}
	if err != nil {
		return nil, err
	}
	return d.appendUsages(nil), nil
}

// inspect checks a request that asks for no permit, and returns the start of its decision.
func (l *Limiter) inspect(req *Request) (decision, *plan, error) {
	if req.Cost < 0 {
		return decision{}, nil, negativeCost(req.Cost)
	}
	plan, err := l.plans.Load().planFor(req)
	return decision{key: l.table.Key(req.Key), cost: int64(max(req.Cost, 1))}, plan, err
}

// Reset forgets what the request's key has used, under every plan and policy. It lifts the key's ban and
// forgets the earlier ones. Held permits stay held.
func (l *Limiter) Reset(ctx context.Context, req Request) error {
	defer l.queues.wake(l.table.Key(req.Key))
	return l.reset(ctx, req.Key)
}
