package overloadsim

import (
	"cmp"
	"context"
	"math/rand/v2"
	"net/http"
	"time"
)

const cacheTime = 3 * time.Millisecond

// A service is the handlers of one run, and the pools that they wait for.
type service struct {
	*Scenario
	start time.Time
	pools []*pool
}

func newService(s *Scenario, seed uint64) *service {
	sv := &service{Scenario: s, start: time.Now()}
	for i := range s.Pools {
		p := &pool{size: func() int { return s.poolSizeAt(i+1, sv.now()) }}
		if s.Waiting == SQL || s.Waiting == SQLNoContext {
			p.random = rand.New(rand.NewPCG(seed, uint64(i+1)))
		}
		sv.pools = append(sv.pools, p)
	}
	return sv
}

func (sv *service) now() time.Duration { return time.Since(sv.start) }

// handle does a request's work, and returns its status.
func (sv *service) handle(r *http.Request) int {
	ctx := r.Context()
	c := ctx.Value(callKey{}).(*call)
	if c.hit || c.route.Pool == 0 {
		time.Sleep(sv.workAt(c, sv.now()))
		return http.StatusOK
	}
	if sv.Timeout > 0 {
		var cancel func()
		ctx, cancel = context.WithTimeout(ctx, sv.Timeout)
		defer cancel()
	}
	if sv.Waiting == InOrder || sv.Waiting == SQLNoContext {
		ctx = context.Background()
	}
	queries := cmp.Or(c.route.Queries, 1)
	for range queries {
		if !sv.query(ctx, c, queries) {
			return http.StatusGatewayTimeout
		}
	}
	return http.StatusOK
}

// query takes one of a request's turns in its pool, and reports whether it was completed.
func (sv *service) query(ctx context.Context, c *call, queries int) bool {
	p := sv.pools[c.route.Pool-1]
	if !p.acquire(ctx) {
		return false
	}
	defer p.release()
	now := sv.now()
	length := sv.workAt(c, now)/time.Duration(queries) + sv.stallLeft(now)
	if sv.Waiting != InOrderAborted {
		time.Sleep(length)
		return true
	}
	select {
	case <-time.After(length):
		return true
	case <-ctx.Done():
		return false
	}
}

// workAt returns how long a call takes with no queue.
func (sv *service) workAt(c *call, t time.Duration) time.Duration {
	if c.hit {
		return cacheTime
	}
	return time.Duration(float64(c.work) * sv.slowdownAt(c.route, t))
}
