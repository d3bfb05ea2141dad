// Package respond writes what a client sees of Sluice: the headers that state its limits, and the
// answer to a refused request. It also has the ResponseWriter through which middleware watches a handler.
package respond

import (
	"net/http"
	"strconv"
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
	xLimitHeader     = "X-Ratelimit-Limit"
	xRemainingHeader = "X-Ratelimit-Remaining"
	xResetHeader     = "X-Ratelimit-Reset"
)

// InlineLimits is how many limits can be reported without allocating room for them.
const InlineLimits = 3

// A Reporter writes the headers and the refusals of one rule. It is safe for concurrent use.
type Reporter struct {
	Style  sluice.HeaderStyle
	Status int // of a refusal by a limit; 0 means 429

	texts        atomic.Pointer[[]*limitText] // of the limits met most recently
	jointProblem atomic.Pointer[Problem]      // the body of the latest refusal by several limits at once
}

// Admitted reports the limits of a request's permit. X-RateLimit headers are set at once. Items for the
// RateLimit headers are appended to items, so that [WriteItems] can write those of all rules together.
func (rep *Reporter) Admitted(items []Item, header http.Header, permit *core.Permit) []Item {
	if rep.Style == sluice.NoHeaders {
		return items
	}
	var room [InlineLimits]core.Usage
	return rep.report(items, header, permit.AppendUsages(room[:0]))
}

func (rep *Reporter) report(items []Item, header http.Header, usages []core.Usage) []Item {
	if rep.Style == sluice.DraftHeaders || rep.Style == sluice.BothHeaders {
		for i := range usages {
			u := &usages[i]
			if text := rep.textOf(u); text.policy != "" {
				items = append(items, Item{text, min(int64(u.Remaining), text.quota), wholeSeconds(u.RefillAfter)})
			}
		}
	}
	if rep.Style == sluice.XRateLimitHeaders || rep.Style == sluice.BothHeaders {
		writeXRateLimit(header, usages)
	}
	return items
}

// isReported is false for the limits that can never refuse a client.
func isReported(l *core.Limit) bool { return !l.IsShadow() && *l != core.Unlimited() }

// writeXRateLimit reports the tightest limit, unless an outer middleware has reported a tighter one.
func writeXRateLimit(header http.Header, usages []core.Usage) {
	var tightest *core.Usage
	for i := range usages {
		if u := &usages[i]; isReported(&u.Limit) && (tightest == nil || isTighter(u, tightest)) {
			tightest = u
		}
	}
	if tightest == nil {
		return
	}
	if outer := header[xRemainingHeader]; len(outer) > 0 && !tightest.Exceeded {
		if remaining, err := strconv.Atoi(outer[0]); err == nil && remaining < tightest.Remaining {
			return
		}
	}
	reset := time.Now().Add(tightest.ResetAfter + time.Second - 1).Unix()
	values := []string{strconv.Itoa(tightest.Limit.Capacity()), strconv.Itoa(tightest.Remaining), strconv.FormatInt(reset, 10)}
	header[xLimitHeader], header[xRemainingHeader], header[xResetHeader] = values[:1:1], values[1:2:2], values[2:]
}

func isTighter(a, b *core.Usage) bool {
	if a.Exceeded != b.Exceeded {
		return a.Exceeded
	}
	return a.Remaining < b.Remaining
}

// wholeSeconds rounds up, so that a client that waits as long as it is told is not early.
func wholeSeconds(d time.Duration) int64 { return int64((d + time.Second - 1) / time.Second) }
