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

	queues        waitQueues // the callers that are waiting in this process
	shadowRefused atomic.Uint64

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
	}
	binding := store.Binding{
		Name: cfg.Name, FailClosed: cfg.FailClosed, MaxKeys: cmp.Or(cfg.MaxKeys, defaultMaxKeys), OnHealth: l.reportHealth,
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
// The error is a [*RefusedError], the context's error, [ErrNegativeCost] or [ErrUnavailable]. On any
// error nothing is charged, except a leaky bucket's slot. A wait that is known to pass MaxWait or the
// context's deadline is refused at once.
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
	plan := r.plans.find(req.Plan)
	p.key, p.cost = l.table.Key(req.Key), int64(max(req.Cost, 1))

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
		err = l.refuse(&p.decision, req)
	}
	if err != nil {
		*p = Permit{}
		return err
	}
	p.limiter = l
	if plan.all.HasShadow {
		p.reportShadows(req)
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
		if err == nil && l.observe != nil {
			_ = l.refuse(&d, &Request{Key: key})
		}
		return false
	}
	if plan.all.HasSemaphore {
		l.settle(&d, 0, true)
	}
	if plan.all.HasShadow {
		l.reportShadows(&d, &Request{Key: key})
	}
	return true
}

// Peek returns the key's use of each limit of the request's plan, and charges nothing.
func (l *Limiter) Peek(ctx context.Context, req Request) ([]Usage, error) {
	if req.Cost < 0 {
		return nil, negativeCost(req.Cost)
	}
	d := decision{key: l.table.Key(req.Key), cost: int64(max(req.Cost, 1))}
	if _, err := l.take(ctx, &d, req.Key, l.plans.Load().find(req.Plan).all, int64(l.maxWait), memory.Peek); err != nil {
		return nil, err
	}
	return d.appendUsages(nil), nil
}

// Reset forgets what the request's key has used, under every plan. Held permits stay held.
func (l *Limiter) Reset(ctx context.Context, req Request) error {
	defer l.queues.wake(l.table.Key(req.Key))
	return l.reset(ctx, req.Key, l.plans.Load().stateful())
}
