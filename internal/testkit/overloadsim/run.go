package overloadsim

import (
	"context"
	"sync"
	"time"

	"github.com/sluice/sluice/core"
)

// A Guard stands in front of the backend. It sets Acquire, or Try if it decides at once, which costs
// far less to simulate. Each returns a function to call when the handler ends, or nil for a refusal.
type Guard struct {
	Acquire func(context.Context, core.Priority) (release func())
	Try     func(now time.Time) (release func())
	// ReadsClock says that Try or its release asks for the time, so the bubble's clock must keep up.
	ReadsClock bool
}

// Unprotected admits everything.
func Unprotected(Scenario) Guard {
	return Guard{Try: func(time.Time) func() { return func() {} }}
}

// Shedder is a core.Shedder with no configuration.
func Shedder(Scenario) Guard {
	shedder := core.MustNewShedder(core.ShedderConfig{})
	return Guard{Acquire: func(ctx context.Context, priority core.Priority) func() {
		permit, err := shedder.Acquire(ctx, priority)
		if err != nil {
			return nil
		}
		return permit.Release
	}}
}

// Run plays the scenario behind a new guard. Call it in a testing/synctest bubble. The scheduler
// orders what happens in the same nanosecond, so two runs of one seed can differ a little.
func (s Scenario) Run(seed uint64, newGuard func(Scenario) Guard) Result {
	r := run{guard: newGuard(s), start: time.Now(), backend: backend{scenario: s}, score: newScore(s)}
	if r.guard.Acquire != nil {
		s.arrivals(seed, r.spawn)
		r.handlers.Wait()
	} else {
		s.arrivals(seed, r.try)
	}
	return r.score.result()
}

type run struct {
	guard Guard
	start time.Time

	ends     timeline[func()] // releases to come, for Try
	handlers sync.WaitGroup   // for Acquire
	client   context.Context  // shared by the clients that give up in the same millisecond,
	gone     time.Duration    // which is this one

	mu      sync.Mutex
	backend backend
	score   *score
}

func (r *run) sleepUntil(t time.Duration) { time.Sleep(t - time.Since(r.start)) }

func (r *run) try(req request) {
	reach := func(t time.Duration) {
		if r.guard.ReadsClock {
			r.sleepUntil(t)
		}
	}
	for len(r.ends) > 0 && r.ends[0].at <= req.arrives {
		end := r.ends.pop()
		reach(end.at)
		end.what()
	}
	reach(req.arrives)
	release := r.guard.Try(r.start.Add(req.arrives))
	if end := r.enter(req, release != nil, req.arrives); release != nil {
		r.ends.push(end, release)
	}
}

func (r *run) spawn(req request) {
	r.sleepUntil(req.arrives)
	if gone := req.gone.Truncate(time.Millisecond); gone != r.gone {
		ctx, cancel := context.WithCancel(context.Background())
		time.AfterFunc(gone-req.arrives-1, cancel)
		r.client, r.gone = ctx, gone
	}
	ctx := r.client
	r.handlers.Go(func() {
		release := r.guard.Acquire(ctx, core.Priority(req.route.Priority))
		if release != nil && time.Since(r.start) > req.arrives {
			time.Sleep(req.arrives % time.Microsecond) // so waiters admitted together go on in a fixed order
		}
		if end := r.enter(req, release != nil, time.Since(r.start)); release != nil {
			r.sleepUntil(end)
			release()
		}
	})
}

// enter scores a request and, if it was admitted, returns when its handler ends.
func (r *run) enter(req request, admitted bool, now time.Duration) (end time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if admitted {
		end = r.backend.serve(req, now)
	}
	r.score.record(req, admitted, end)
	return end
}
