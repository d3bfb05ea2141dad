package admin

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sluice/sluice/core"
)

const (
	trackedClients = 128 // in one tally
	listedClients  = 10  // of one tally
	maxTrackedKey  = 256
	forgetAfter    = time.Hour
)

// Refusals finds the clients that each limiter refuses most, or would if its shadow limits were
// enforced. Give its Observe to the limiters, and itself to [Config].
//
// Its memory is bounded, so a count may be low by up to 1/128 of the limiter's refusals. A client is
// forgotten an hour after its last. The zero Refusals is ready, and safe for concurrent use.
type Refusals struct {
	mu      sync.Mutex
	tallies map[tallyName]tally
}

type tallyName struct {
	limiter string
	shadow  bool
}

// A tally counts by the method of Misra and Gries: when it is full, a new key takes one from every
// count. So a flood of one-off keys cannot hide a frequent one.
type tally map[string]*count

type count struct {
	n    uint64
	plan string
	last time.Time
}

// Observe is for core.Config.Observe or rules.Options.Observe.
func (r *Refusals) Observe(e core.Event) {
	if e.Key == "" || e.Kind != core.Refused && e.Kind != core.ShadowRefused {
		return
	}
	name, now := tallyName{e.Name, e.Kind == core.ShadowRefused}, time.Now()
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.tallies[name] == nil {
		if r.forget(now); r.tallies == nil {
			r.tallies = map[tallyName]tally{}
		}
		r.tallies[name] = tally{}
	}
	r.tallies[name].add(shorten(e.Key), shorten(e.Plan), now)
}

func shorten(text string) string {
	if len(text) > maxTrackedKey {
		return text[:maxTrackedKey] + "…"
	}
	return text
}

func (t tally) add(key, plan string, now time.Time) {
	c := t[key]
	if c == nil && len(t) == trackedClients {
		maps.DeleteFunc(t, func(_ string, c *count) bool {
			c.n--
			return c.n == 0 || c.stale(now)
		})
		return
	}
	if c == nil {
		c = new(count)
		t[strings.Clone(key)] = c // a key may be a small part of a large request
	}
	if c.plan != plan {
		c.plan = strings.Clone(plan)
	}
	if c.stale(now) {
		c.n = 0
	}
	c.n, c.last = c.n+1, now
}

func (c *count) stale(now time.Time) bool { return now.Sub(c.last) > forgetAfter }

func (r *Refusals) forget(now time.Time) {
	maps.DeleteFunc(r.tallies, func(_ tallyName, t tally) bool {
		maps.DeleteFunc(t, func(_ string, c *count) bool { return c.stale(now) })
		return len(t) == 0
	})
}

type refusedClient struct {
	Limiter string `json:"limiter"`
	client
	Plan   string    `json:"plan,omitempty"`
	Shadow bool      `json:"shadow"`
	Count  uint64    `json:"count"`
	Last   time.Time `json:"last"`
	// Shortened reports that Key is only the start of the key.
	Shortened bool `json:"shortened,omitempty"`
}

// list returns the top of each tally, by limiter and then by count.
func (r *Refusals) list() []refusedClient {
	list := []refusedClient{}
	if r == nil {
		return list
	}
	order := func(a, b refusedClient) int {
		return cmp.Or(cmp.Compare(a.Limiter, b.Limiter), cmp.Compare(b.Count, a.Count), b.Last.Compare(a.Last), cmp.Compare(a.Key+a.Address, b.Key+b.Address))
	}
	for _, clients := range r.snapshot() {
		slices.SortFunc(clients, order)
		list = append(list, clients[:min(len(clients), listedClients)]...)
	}
	slices.SortFunc(list, order)
	return list
}

// snapshot copies the tallies, so that no request waits while they are sorted.
func (r *Refusals) snapshot() (tallies [][]refusedClient) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.forget(time.Now())
	for name, t := range r.tallies {
		clients := make([]refusedClient, 0, len(t))
		for key, c := range t {
			clients = append(clients, refusedClient{name.limiter, clientOf(key), c.plan, name.shadow, c.n, c.last, len(key) > maxTrackedKey})
		}
		tallies = append(tallies, clients)
	}
	return tallies
}
