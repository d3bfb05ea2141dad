package respond

import (
	"math"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/core"
)

// A limitText is what responses say about one limit, as far as that is the same in all of them.
type limitText struct {
	limit core.Limit
	name  string // the Usage.Name
	twin  int    // how many other limits have taken that name

	policy      string   // its item in RateLimit-Policy; "" for a limit that is not reported
	statePrefix string   // its item in RateLimit, up to the number that remains
	quota       int64    // the parameter q
	hasWindow   bool     // false for a limit with no period
	problem     *Problem // the default body when this limit alone refuses

	next atomic.Pointer[limitText] // see renamed
}

// shownName keeps limits of one name apart: "ip", "ip#2", "ip#3".
func (t *limitText) shownName() string {
	if t.twin == 0 {
		return t.name
	}
	return t.name + "#" + strconv.Itoa(t.twin+1)
}

// renamed returns the text under the next name, for a response in which its own is taken.
func (t *limitText) renamed() *limitText {
	if t.next.Load() == nil {
		t.next.Store(newLimitText(&core.Usage{Limit: t.limit, Name: t.name}, t.problem.Status, t.twin+1))
	}
	return t.next.Load()
}

func newLimitText(u *core.Usage, status, twin int) *limitText {
	text := &limitText{limit: u.Limit, name: u.Name, twin: twin}
	text.problem = NewProblem(status, text.shownName())
	if !isReported(&u.Limit) {
		return text
	}
	name := strconv.AppendQuote(nil, text.shownName()) // on printable ASCII, Go's quoting and RFC 9651's agree
	quota, window := quotaOf(u.Limit)
	policy := appendParam(slices.Clone(name), ";q=", quota)
	if window > 0 {
		policy = appendParam(policy, ";w=", window)
	} else if quota > 0 {
		policy = append(policy, `;qu="concurrent-requests"`...)
	}
	text.policy, text.statePrefix, text.quota, text.hasWindow = string(policy), string(name)+";r=", quota, window > 0
	return text
}

const maxCachedTexts = 64

// textOf returns the text for a usage's limit. Caching it saves a third of the time that headers add to
// a request. The cache fills as requests come, because plans and updates bring new limits.
func (rep *Reporter) textOf(u *core.Usage) *limitText {
	var cached []*limitText
	if p := rep.texts.Load(); p != nil {
		cached = *p
	}
	for _, text := range cached {
		if text.limit == u.Limit && text.name == u.Name {
			return text
		}
	}
	// If two requests add a text at once, one text is lost, and is made again when it is next needed.
	grown := append([]*limitText{newLimitText(u, rep.refusalStatus(), rep.Twin)}, cached[:min(len(cached), maxCachedTexts-1)]...)
	rep.texts.Store(&grown)
	return grown[0]
}

// quotaOf states a limit as the draft needs it: a quota per window of whole seconds. The quota is at
// least the burst, so that what remains never exceeds it: "10/s burst 25" is 30 per 3 seconds. The window
// is 0 for a limit that has no period.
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
	const largest = 999_999_999_999_999 // the largest integer that RFC 9651 allows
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
