package limits

import (
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sluice/sluice"
	"github.com/sluice/sluice/bench/internal/measure"
	"github.com/sluice/sluice/core"
)

// This file times the features that no peer has, through core and through each middleware.

// A feature is what a rule does beyond one token bucket with the default headers.
type feature struct {
	name    string
	policy  policyFunc // nil for a token bucket
	headers sluice.HeaderStyle
	prefix  int // of IPv6 clients; 0 for IPv4 ones

	unevenCost, settle, onAdmitted, ownPolicy bool
}

var (
	noHeaders = feature{name: "NoHeaders", headers: sluice.NoHeaders}
	// Clients that have all used different amounts get headers that cannot be remembered.
	unevenUsage = feature{name: "no two clients have used the same", unevenCost: true}

	policyFeatures = []feature{
		{name: "a token bucket"},
		{name: "a month that warns", policy: func(n int) core.Policy { return core.Policy{core.Monthly(n, time.UTC).WarnAt(0.8)} }},
		{name: "a bucket that bans", policy: func(n int) core.Policy { return core.Policy{core.TokenBucket(n, period).Ban(time.Minute, time.Hour)} }},
	}
	ruleFeatures = []feature{
		noHeaders, unevenUsage,
		{name: "X-RateLimit headers", headers: sluice.XRateLimitHeaders},
		{name: "IPv6, by /56", prefix: 56},
		{name: "Settle, with a refund", settle: true},
		{name: "OnAdmitted", onAdmitted: true},
		{name: "the request's own policy", ownPolicy: true},
	}
)

// with names a case in which the rule has the feature.
func (f feature) with(what string) string { return strings.TrimPrefix(f.name+", "+what, ", ") }

// ruleFor returns a rule of n per period that has the feature.
func ruleFor[C, H any](f feature, n int) sluice.Rule[C, H] {
	if f.policy == nil {
		f.policy = tokenBucket
	}
	policy := f.policy(n)
	r := sluice.Rule[C, H]{Limiter: core.MustNew(core.Config{Policy: policy}), Headers: f.headers, IPv6Prefix: f.prefix}
	if f.unevenCost {
		r.Cost = func(C) int { return 1 + rand.N(100) }
	}
	if f.settle {
		r.Settle = func(C, int) int { return 0 }
	}
	if f.onAdmitted {
		r.OnAdmitted = func(C, *core.Permit) {}
	}
	if f.ownPolicy {
		r.Policy = func(C) core.Policy { return policy }
	}
	return r
}

// Features prints what each feature costs, with few clients and with many.
func Features(out io.Writer) error {
	for _, clients := range []int{100, 300_000} {
		if err := coreFeatures(out, clients); err != nil {
			return err
		}
		if err := middlewareFeatures(out, clients); err != nil {
			return err
		}
	}
	return nil
}

// A verb is a way to call a limiter.
type verb struct {
	name string
	call func(l *core.Limiter, req core.Request) error
}

var verbs = []verb{
	{"Acquire", func(l *core.Limiter, req core.Request) error {
		permit, err := l.Acquire(ctx, req)
		permit.Release()
		return err
	}},
	{"provisional, with a late cost", func(l *core.Limiter, req core.Request) error {
		req.Provisional = true
		permit, err := l.Acquire(ctx, req)
		permit.SetCost(2)
		permit.Release()
		return err
	}},
	{"Adjust", func(l *core.Limiter, req core.Request) error {
		_, err := l.Adjust(ctx, req, 1)
		return err
	}},
	{"Peek", func(l *core.Limiter, req core.Request) error {
		_, err := l.Peek(ctx, req)
		return err
	}},
}

func coreFeatures(out io.Writer, clients int) error {
	columns := []string{"Policy"}
	for _, v := range verbs {
		columns = append(columns, v.name)
	}
	table := measure.NewTable(out, "One call, "+strconv.Itoa(clients)+" keys", columns...)
	for _, f := range policyFeatures {
		var entrants []entrant
		for _, v := range verbs {
			entrants = append(entrants, entrant{v.name, func(n int) func() decider {
				l := ruleFor[any, any](f, n).Limiter
				return shared(func(key string) bool { return v.call(l, core.Request{Key: key}) == nil })
			}})
		}
		results, err := job{keys: texts(clients, ipv4), threads: 1}.run(entrants...)
		if err != nil {
			return err
		}
		table.Row(f.name, results[0], results[1], results[2], results[3])
	}
	return nil
}

func middlewareFeatures(out io.Writer, clients int) error {
	columns := []string{"Feature"}
	for _, f := range frameworks {
		columns = append(columns, f.name)
	}
	table := measure.NewTable(out, "Time added to a request, "+strconv.Itoa(clients)+" clients", columns...)
	row := func(name string, text func(int) string, s setUp, ours func(framework) func(setUp) http.Handler) error {
		cells := []any{name}
		for _, f := range frameworks {
			f.ours, f.peers = ours(f), nil
			results, err := f.added(job{keys: texts(clients, text), threads: 1}, s)
			if err != nil {
				return err
			}
			cells = append(cells, results[0])
		}
		table.Row(cells...)
		return nil
	}
	for _, feature := range slices.Concat(policyFeatures, ruleFeatures) {
		text := ipv4Peer
		if feature.prefix > 0 {
			text = func(i int) string { return ipv6Peer(i << 8) }
		}
		if err := row(feature.name, text, setUp{rules: 1, feature: feature}, func(f framework) func(setUp) http.Handler { return f.ours }); err != nil {
			return err
		}
	}
	return row("Shed()", ipv4Peer, setUp{}, func(f framework) func(setUp) http.Handler { return f.shed })
}
