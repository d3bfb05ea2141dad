package overloadsim

import (
	"context"
	"sync"
	"time"

	"github.com/sluice/sluice/core"
)

// A Guard stands in front of the backend.
type Guard struct {
	// Admit decides on a request. Release, which may be nil, is called when its handler ends.
	Admit func(ctx context.Context, priority core.Priority) (release func(), ok bool)
	// Waits says that Admit may block or use the context. Other guards cost less to simulate.
	Waits bool
}

// Unprotected admits everything.
func Unprotected(Scenario) Guard {
	return Guard{Admit: func(context.Context, core.Priority) (func(), bool) { return nil, true }}
}

// Shedder is a core.Shedder with no configuration.
func Shedder(Scenario) Guard {
	shedder := core.MustNewShedder(core.ShedderConfig{})
	return Guard{Waits: true, Admit: func(ctx context.Context, priority core.Priority) (func(), bool) {
		permit, err := shedder.Acquire(ctx, priority)
		return permit.Release, err == nil
	}}
}

// Run plays the scenario behind a new guard. Call it in a testing/synctest bubble.
func (s Scenario) Run(seed uint64, newGuard func(Scenario) Guard) Result {
	r := run{guard: newGuard(s), start: time.Now(), backend: backend{scenario: s}, score: newScore(s)}
	s.arrivals(seed, func(req request) {
		r.sleepUntil(req.arrives)
		if r.guard.Waits {
			r.handlers.Go(func() { r.handleWaiting(req) })
		} else if end, release := r.enter(context.Background(), req); release != nil {
			r.handlers.Go(func() {
				r.sleepUntil(end)
				release()
			})
		}
	})
	r.handlers.Wait()
	return r.score.result()
}

type run struct {
	guard    Guard
	start    time.Time
	handlers sync.WaitGroup

	mu      sync.Mutex
	backend backend
	score   *score
}

func (r *run) sleepUntil(t time.Duration) { time.Sleep(t - time.Since(r.start)) }

func (r *run) handleWaiting(req request) {
	ctx, cancel := context.WithDeadline(context.Background(), r.start.Add(req.gone))
	defer cancel()
	if end, release := r.enter(ctx, req); release != nil {
		r.sleepUntil(end)
		if end >= req.gone {
			<-ctx.Done() // it may be due at this very moment
		}
		release()
	}
}

// enter takes a request past the guard and into the backend, and returns when its handler ends.
func (r *run) enter(ctx context.Context, req request) (end time.Duration, release func()) {
	release, ok := r.guard.Admit(ctx, core.Priority(req.route.Priority))
	r.mu.Lock()
	defer r.mu.Unlock()
	if !ok {
		r.score.record(req, false, 0)
		return 0, nil
	}
	end = r.backend.serve(req, time.Since(r.start))
	r.score.record(req, true, end)
	return end, release
}
