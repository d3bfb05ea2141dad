// Package breakersim plays callers against an upstream through a circuit breaker, and counts the
// breaker's two kinds of mistake: calls that it sends to a dead upstream, and calls that it refuses to
// a healthy one. A run must be made in a testing/synctest bubble, and then takes a fraction of a second.
package breakersim

import (
	"context"
	"math"
	"math/rand/v2"
	"net/http"
	"sync"
	"time"
)

// Calls arrive at random, CallsPerSecond on average, for Length.
const (
	Length         = 10 * time.Minute
	CallsPerSecond = 10
)

// An Upstream says how a server behaves at each time since the start of a run.
type Upstream struct {
	Name string
	At   func(time.Duration) Behaviour
}

// A Behaviour is how a server treats the calls that reach it.
type Behaviour struct {
	Latency time.Duration // the median; one answer in 20 takes about twice as long
	Errors  float64       // the share of answers that are 500s
	Hung    bool          // it never answers
}

// IsDead reports whether calls should be kept from the server, since most or all of them would fail.
func (b Behaviour) IsDead() bool { return b.Hung || b.Errors > 0.5 }

// Callers say how long calls are waited for.
type Callers struct {
	Name string
	Draw func(*rand.Rand) Patience
}

// Patience is how one caller gives up. The zero value never does.
type Patience struct {
	Deadline time.Duration // its context's timeout
	HangUp   time.Duration // when it cancels a context that has no deadline
}

// A Result counts the calls of a run.
type Result struct {
	WhileDead, SentToDead        int
	WhileHealthy, RefusedHealthy int
}

// Add adds another run's counts.
func (r *Result) Add(other Result) {
	r.WhileDead += other.WhileDead
	r.SentToDead += other.SentToDead
	r.WhileHealthy += other.WhileHealthy
	r.RefusedHealthy += other.RefusedHealthy
}

// A call's fate is drawn before it is made, so one seed gives every breaker the same calls.
type call struct {
	upstream Behaviour
	latency  time.Duration
	fails    bool
	arrived  bool
}

type callKey struct{}

// server plays the fate that each request carries in its context.
type server struct{}

func (server) RoundTrip(req *http.Request) (*http.Response, error) {
	ctx := req.Context()
	c := ctx.Value(callKey{}).(*call)
	c.arrived = true
	var answer <-chan time.Time
	if !c.upstream.Hung {
		answer = time.After(c.latency)
	}
	select {
	case <-answer:
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	resp := &http.Response{StatusCode: http.StatusOK, Body: http.NoBody, Request: req}
	if c.fails {
		resp.StatusCode = http.StatusInternalServerError
	}
	return resp, nil
}

// Run plays one upstream and one kind of callers through the breaker that wrap puts around a transport.
func Run(seed uint64, upstream Upstream, callers Callers, wrap func(http.RoundTripper) http.RoundTripper) Result {
	random := rand.New(rand.NewPCG(seed, 0))
	transport := wrap(server{})
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	var calls []*call
	for start := time.Now(); time.Since(start) < Length; {
		b := upstream.At(time.Since(start))
		c := &call{
			upstream: b,
			latency:  time.Duration(float64(b.Latency) * math.Exp(0.4*random.NormFloat64())),
			fails:    random.Float64() < b.Errors,
		}
		calls = append(calls, c)
		patience := callers.Draw(random)
		running.Go(func() { send(context.WithValue(ctx, callKey{}, c), transport, patience) })
		time.Sleep(time.Duration(random.ExpFloat64() * float64(time.Second) / CallsPerSecond))
	}
	cancel()
	running.Wait()
	time.Sleep(time.Minute) // a breaker may keep a call going after its caller has left
	return tally(calls)
}

func send(ctx context.Context, transport http.RoundTripper, patience Patience) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if patience.HangUp > 0 {
		defer time.AfterFunc(patience.HangUp, cancel).Stop()
	}
	if patience.Deadline > 0 {
		var stop context.CancelFunc
		ctx, stop = context.WithTimeout(ctx, patience.Deadline)
		defer stop()
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://upstream.example", nil)
	if err != nil {
		panic(err)
	}
	if resp, err := transport.RoundTrip(req); err == nil {
		resp.Body.Close()
	}
}

func tally(calls []*call) (r Result) {
	for _, c := range calls {
		if c.upstream.IsDead() {
			r.WhileDead++
			if c.arrived {
				r.SentToDead++
			}
		} else {
			r.WhileHealthy++
			if !c.arrived {
				r.RefusedHealthy++
			}
		}
	}
	return r
}
