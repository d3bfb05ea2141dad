// Package respond writes what a client sees of Sluice: the headers that state its limits, and the
// answer to a refused request. It also has the ResponseWriter through which middleware watches a handler.
package respond

import (
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice"
	"github.com/sluice/sluice/core"
)

// The names are in net/http's canonical form, so that the header map can be written directly.
const (
	retryAfterHeader = "Retry-After"
	policyHeader     = "Ratelimit-Policy"
	stateHeader      = "Ratelimit"
)

// InlineLimits is how many limits can be reported without allocating room for them.
const InlineLimits = 3

// A Reporter writes the headers and the refusals of one rule. It is safe for concurrent use.
type Reporter struct {
	Style  sluice.HeaderStyle
	Status int // of a refusal by a limit; 0 means 429
	// Twin counts the middleware's earlier limiters that have the same name as the rule's.
	Twin int

	firstTexts   atomic.Pointer[[]*limitText] // see textOf
	namedTexts   sync.Map
	namesAdded   atomic.Uint32
	jointProblem atomic.Pointer[Problem] // the body of the latest refusal by several limits at once
}

// Admitted reports the limits of a request's permit, so that those of all rules can be written together.
// It appends the items for [WriteItems], and keeps the limit for [XRateLimit.Write] in tightest.
func (rep *Reporter) Admitted(items []Item, tightest *Tightest, permit *core.Permit) []Item {
	if rep.Style == sluice.NoHeaders {
		return items
	}
	var room [InlineLimits]core.Usage
	return rep.report(items, tightest, permit.AppendUsages(room[:0]))
}

// Write sets the headers for one permit alone.
func (rep *Reporter) Write(header http.Header, permit *core.Permit) {
	var room [InlineLimits]core.Usage
	rep.write(make([]Item, 0, InlineLimits), header, permit.AppendUsages(room[:0]))
}

// write sets the headers for the usages, and appends the items that it wrote.
func (rep *Reporter) write(items []Item, header http.Header, usages []core.Usage) []Item {
	var tightest Tightest
	items = rep.report(items, &tightest, usages)
	if WriteItems(header, items); tightest.Found {
		new(XRateLimit).Write(header, &tightest)
	}
	return items
}

func (rep *Reporter) report(items []Item, tightest *Tightest, usages []core.Usage) []Item {
	if rep.Style == sluice.DraftHeaders || rep.Style == sluice.BothHeaders {
		for i := range usages {
			u := &usages[i]
			if text, quota := rep.textOf(u); text.policy != "" {
				items = append(items, Item{text, quota, state{min(int64(u.Remaining), quota.units), wholeSeconds(u.RefillAfter)}})
			}
		}
	}
	if rep.Style == sluice.XRateLimitHeaders || rep.Style == sluice.BothHeaders {
		tightest.consider(usages)
	}
	return items
}

// isReported is false for the limits that can never refuse a client.
func isReported(l *core.Limit) bool { return !l.IsShadow() && *l != core.Unlimited() }

// wholeSeconds rounds up, so that a client that waits as long as it is told is not early.
func wholeSeconds(d time.Duration) int64 { return int64((d + time.Second - 1) / time.Second) }
