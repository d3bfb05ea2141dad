package overloadsim

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"time"
)

// clients is how many addresses the requests come from, besides that of a flood.
const clients = 50

// A call is one client's request, with its retries. It is also their ResponseWriter.
type call struct {
	route   *Route
	group   string
	request http.Request
	arrives time.Duration
	work    time.Duration // its service time in good health
	hit     bool
	backoff time.Duration

	header http.Header
	status int
}

type callKey struct{}

func (c *call) Header() http.Header         { return c.header }
func (c *call) WriteHeader(status int)      { c.status = cmp.Or(c.status, status) }
func (c *call) Write(p []byte) (int, error) { c.WriteHeader(http.StatusOK); return len(p), nil }

// A run is the clients' side of one play of a scenario.
type run struct {
	*service
	server    http.Handler
	urls      []*url.URL
	addresses []string
	upTo      [2][]float64 // the routes' shares added up, without trouble and with it
	score     *score
	calls     sync.WaitGroup
}

// Run plays the scenario against a new server. Call it in a testing/synctest bubble. The scheduler orders
// what happens in the same nanosecond, so two runs of one seed can differ a little.
func (s Scenario) Run(seed uint64, newServer Server) Result {
	r := &run{service: newService(&s, seed), score: newScore(&s)}
	var paths []string
	var healthy, troubled float64
	for i, route := range s.Routes {
		paths = append(paths, fmt.Sprint("/", i))
		r.urls = append(r.urls, &url.URL{Path: paths[i]})
		healthy, troubled = healthy+route.Share, troubled+cmp.Or(route.TroubleShare, route.Share)
		r.upTo[0], r.upTo[1] = append(r.upTo[0], healthy), append(r.upTo[1], troubled)
	}
	for i := range clients + 1 {
		r.addresses = append(r.addresses, fmt.Sprintf("192.0.2.%d:4000", i))
	}
	r.server = newServer(App{&s, paths, r.handle})

	for user := range uint64(s.Users) {
		r.calls.Go(func() { r.browse(rand.New(rand.NewPCG(seed, 100+user))) })
	}
	if s.Users == 0 {
		r.arrive(rand.New(rand.NewPCG(seed, 0)))
	}
	r.calls.Wait()
	return r.score.result()
}

func pause(random *rand.Rand, perSecond float64) {
	time.Sleep(time.Duration(min(random.ExpFloat64()/perSecond, 1) * float64(time.Second)))
}

// arrive sends requests at the scenario's rate, without waiting for their answers.
func (r *run) arrive(random *rand.Rand) {
	launch := func() {
		c := r.newCall(random)
		r.calls.Go(func() { r.send(c) })
	}
	for nextBurst := r.lead(); r.now() < r.Length(); pause(random, r.rateAt(r.now())) {
		if r.Trouble.Burst > 0 && r.now() >= nextBurst && r.troubled(nextBurst, 0) {
			for range r.Trouble.Burst {
				launch()
				time.Sleep(time.Microsecond) // keeps them in order
			}
			nextBurst += r.Trouble.Every
		}
		if r.Rate > 0 {
			launch()
		}
	}
}

// browse is one user, who sends a request only when the last has ended.
func (r *run) browse(random *rand.Rand) {
	for pause(random, 1); r.now() < r.Length(); pause(random, 1) {
		r.send(r.newCall(random))
	}
}

func (r *run) newCall(random *rand.Rand) *call {
	now, upTo := r.now(), r.upTo[0]
	if r.troubled(now, 0) {
		upTo = r.upTo[1]
	}
	i, _ := slices.BinarySearch(upTo, random.Float64()*upTo[len(upTo)-1])
	route := &r.Routes[i]
	c := &call{
		route: route, group: route.Group, arrives: now, hit: random.Float64() < route.Hits,
		backoff: time.Duration((0.5 + random.Float64()) * float64(100*time.Millisecond)),
		request: http.Request{Method: http.MethodGet, URL: r.urls[i], Body: http.NoBody, RemoteAddr: r.addresses[1+random.IntN(clients)]},
	}
	if route.UpTo > 0 {
		c.work = route.Time + time.Duration(random.Float64()*float64(route.UpTo-route.Time))
	} else {
		sigma := cmp.Or(route.Spread, 0.5)
		c.work = time.Duration(float64(route.Time) * math.Exp(sigma*random.NormFloat64()-sigma*sigma/2))
	}
	if r.troubled(now, 0) && random.Float64() < r.Trouble.Flood {
		c.group, c.request.RemoteAddr = Flood, r.addresses[0]
	}
	return c
}

// send makes a call, with its retries, and scores it.
func (r *run) send(c *call) {
	ctx, hangUp := context.WithCancel(context.WithValue(context.Background(), callKey{}, c))
	defer hangUp()
	patience := cmp.Or(c.route.Patience, r.Patience, time.Second)
	defer time.AfterFunc(patience, hangUp).Stop()
	for try := 0; ctx.Err() == nil; try++ {
		c.status, c.header = 0, http.Header{}
		r.server.ServeHTTP(c, c.request.WithContext(ctx))
		if c.status != http.StatusServiceUnavailable || try == r.Retries {
			break
		}
		time.Sleep(c.backoff << try)
	}
	took := r.now() - c.arrives
	r.score.record(c, c.status == http.StatusOK && took < patience, took, r.workAt(c, c.arrives))
}
