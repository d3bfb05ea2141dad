package engine

import (
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/sluice/sluice/core"
)

// An item is the text about one limit that is the same in every response.
type item struct {
	limit core.Limit
	name  string

	policy      string // in RateLimit-Policy; "" for a limit that clients are not told of
	statePrefix string // in RateLimit, up to the number that remains
	quota       int64
	timed       bool
	problem     *Problem // the default body when this limit alone refuses
}

func newItem(u *core.Usage, status int) *item {
	name := strconv.AppendQuote(nil, u.Name) // on printable ASCII, Go and RFC 9651 agree
	it := &item{limit: u.Limit, name: u.Name, problem: newProblem(status, u.Name)}
	if !isTold(&u.Limit) {
		return it
	}
	quota, window := quotaOf(u.Limit)
	policy := appendParam(slices.Clone(name), ";q=", quota)
	if window > 0 {
		policy = appendParam(policy, ";w=", window)
	} else if quota > 0 {
		policy = append(policy, `;qu="concurrent-requests"`...)
	}
	it.policy, it.statePrefix, it.quota, it.timed = string(policy), string(name)+";r=", quota, window > 0
	return it
}

const maxCachedItems = 64

// item keeps the items of the limits that the rule has met, which saves a third of the time that headers
// add to a request. They are made as requests come, because plans and updates bring new limits.
func (t *teller) item(u *core.Usage) *item {
	var known []*item
	if p := t.items.Load(); p != nil {
		known = *p
	}
	for _, it := range known {
		if it.limit == u.Limit && it.name == u.Name {
			return it
		}
	}
	// If two requests add an item at once, one is lost and is made again.
	grown := append([]*item{newItem(u, t.refusalStatus())}, known[:min(len(known), maxCachedItems-1)]...)
	t.items.Store(&grown)
	return grown[0]
}

// quotaOf states a limit as a quota per window of whole seconds, with a quota no less than the burst.
// The window is 0 for a limit that has no period.
func quotaOf(l core.Limit) (quota, window int64) {
	n, per := int64(l.N()), int64(l.Period())
	if per == 0 {
		return n, 0
	}
	burst := int64(l.Capacity())
	if l.Kind() == "leaky" {
		burst = int64(l.QueueSize())
	}
	const second = int64(time.Second)
	if per%second == 0 && burst <= n {
		return n, per / second
	}
	common := gcd(per, second)
	periods, window := second/common, per/common
	const largest = 999_999_999_999_999 // that RFC 9651 allows
	if n > largest/2/periods || window > largest/2 {
		// No exact statement fits, so round to the next whole second.
		rate := float64(n) / l.Period().Seconds()
		seconds := math.Ceil(float64(max(burst, n)) / rate)
		return int64(min(math.Round(rate*seconds), largest)), int64(seconds)
	}
	quota = n * periods
	times := max((burst+quota-1)/quota, 1)
	return quota * times, window * times
}

func gcd(a, b int64) int64 {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}
