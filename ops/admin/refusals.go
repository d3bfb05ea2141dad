package admin

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/ops/internal/roster"
)

const (
	listedClients = 10 // of one tally
	maxTrackedKey = 256
	// lately is how long a refusal is taken to say something about its client, such as which plan it has.
	lately = time.Minute
)

// Refusals finds the clients that each limiter or shedder refuses most, or would if shadow limits were
// enforced. Give its Observe to them, and itself to [Config].
//
// Its memory is bounded, so once a limiter has refused more than 128 clients its counts may be low. A client is
// forgotten an hour after its last refusal, unless it is still banned. The zero Refusals is ready, and safe for
// concurrent use.
type Refusals struct {
	mu      sync.Mutex
	tallies map[tallyName]tally
}

type tallyName struct {
	part         string
	shadow, shed bool
}

// Observe is for the Observe field of core.Config, core.ShedderConfig or rules.Options.
func (r *Refusals) Observe(e core.Event) {
	if e.Key == "" || e.Kind != core.Refused && e.Kind != core.ShadowRefused {
		return
	}
	name, now := tallyName{e.Name, e.Kind == core.ShadowRefused, errors.Is(e.Err, core.ErrOverloaded)}, time.Now()
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.tallies[name] == nil {
		if r.forget(now); r.tallies == nil {
			r.tallies = map[tallyName]tally{}
		}
		r.tallies[name] = tally{}
	}
	r.tallies[name].add(shorten(e.Key), shorten(e.Plan), &e.Usage, now)
}

func shorten(text string) string {
	if len(text) > maxTrackedKey {
		return text[:maxTrackedKey] + "…"
	}
	return text
}

func (r *Refusals) forget(now time.Time) {
	maps.DeleteFunc(r.tallies, func(_ tallyName, t tally) bool {
		maps.DeleteFunc(t, func(_ string, c *count) bool { return c.stale(now) })
		return len(t) == 0
	})
}

// noteReset records that the key's refusals no longer say how it stands.
func (r *Refusals) noteReset(limiter, key string) {
	if r == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, shadow := range []bool{false, true} {
		if c := r.tallies[tallyName{part: limiter, shadow: shadow}][shorten(key)]; c != nil {
			c.reset, c.bannedUntil = true, time.Time{}
		}
	}
}

type refusedClient struct {
	Limiter string `json:"limiter"` // or the shedder, if Shed
	client
	Plan   string    `json:"plan,omitempty"`
	Shadow bool      `json:"shadow"`
	Shed   bool      `json:"shed,omitempty"`
	Count  uint64    `json:"count"`
	Last   time.Time `json:"last"`
	// Now reports that the client was refused in the last ten seconds, and has not been reset since.
	Now         bool      `json:"now"`
	BannedUntil time.Time `json:"banned_until,omitzero"`
	WasReset    bool      `json:"-"`
	// Shortened reports that Key is only the start of the key.
	Shortened bool `json:"shortened,omitempty"`

	limiterKey string
	limit      core.Limit
	lately     bool
}

func (c refusedClient) tallyName() tallyName { return tallyName{c.Limiter, c.Shadow, c.Shed} }

// Banned reports whether the client's last refusal was by a ban that has not run out.
func (c refusedClient) Banned() bool { return !c.BannedUntil.IsZero() }

// snapshot copies the tallies, so that no request waits while they are sorted.
func (r *Refusals) snapshot() (clients []refusedClient) {
	if r == nil {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	now := time.Now()
	r.forget(now)
	for name, t := range r.tallies {
		for key, c := range t {
			refused := refusedClient{
				Limiter: name.part, client: clientOf(key), Plan: c.plan, Shadow: name.shadow, Shed: name.shed,
				Count: c.n, Last: c.last, Now: now.Sub(c.last) <= present && !c.reset, WasReset: c.reset,
				Shortened: len(key) > maxTrackedKey, limiterKey: key, limit: c.limit, lately: now.Sub(c.last) <= lately,
			}
			if c.bannedUntil.After(now) && !name.shadow {
				refused.BannedUntil = c.bannedUntil
			}
			clients = append(clients, refused)
		}
	}
	return clients
}

// refusedClients returns the clients that these limiters and the shedders have refused, the most pressing first.
func (h *handler) refusedClients(limiters []roster.Named[roster.Limiter]) []refusedClient {
	inForce := map[tallyName]bool{}
	for _, l := range limiters {
		inForce[tallyName{part: l.Part.Limiter.Name()}] = true
	}
	for _, s := range h.roster.Shedders {
		inForce[tallyName{part: s.Part.Name(), shed: true}] = true
	}
	clients := slices.DeleteFunc(h.refusals.snapshot(), func(c refusedClient) bool { return !inForce[tallyName{part: c.Limiter, shed: c.Shed}] })
	slices.SortFunc(clients, func(a, b refusedClient) int {
		return cmp.Or(
			trueFirst(a.Now, b.Now), trueFirst(a.Banned(), b.Banned()), trueFirst(a.lately && !a.WasReset, b.lately && !b.WasReset),
			trueFirst(!a.Shadow, !b.Shadow), cmp.Compare(b.Count, a.Count),
			cmp.Compare(a.Limiter, b.Limiter), cmp.Compare(a.limiterKey, b.limiterKey),
		)
	})
	return clients
}

// mostRefused keeps the first few clients of each tally.
func mostRefused(clients []refusedClient) []refusedClient {
	list, listed := []refusedClient{}, map[tallyName]int{}
	for _, c := range clients {
		if listed[c.tallyName()]++; listed[c.tallyName()] <= listedClients {
			list = append(list, c)
		}
	}
	return list
}

// trueFirst is a comparison for sorting.
func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	default:
		return 1
	}
}
