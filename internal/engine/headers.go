package engine

import (
	"math"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/sluice/sluice"
	"github.com/sluice/sluice/core"
)

// The names are as net/http spells them, so that the header map can be written directly.
const (
	policyHeader     = "Ratelimit-Policy"
	stateHeader      = "Ratelimit"
	xLimitHeader     = "X-Ratelimit-Limit"
	xRemainingHeader = "X-Ratelimit-Remaining"
	xResetHeader     = "X-Ratelimit-Reset"
)

// usageRoom is how many limits the headers are written for without allocating.
const usageRoom = 3

// tell sets the headers of an admitted request.
func tell(header http.Header, style sluice.HeaderStyle, permit *core.Permit) {
	if style != sluice.NoHeaders {
		var room [usageRoom]core.Usage
		writeUsages(header, style, permit.AppendUsages(room[:0]))
	}
}

func writeUsages(header http.Header, style sluice.HeaderStyle, usages []core.Usage) {
	for i := len(usages) - 1; i >= 0; i-- {
		if l := &usages[i].Limit; l.IsShadow() || l.Kind() == "unlimited" {
			usages = slices.Delete(usages, i, i+1)
		}
	}
	if len(usages) == 0 {
		return
	}
	if style == sluice.DraftHeaders || style == sluice.BothHeaders {
		writeDraft(header, usages)
	}
	if style == sluice.XRateLimitHeaders || style == sluice.BothHeaders {
		writeXRateLimit(header, usages)
	}
}

// writeDraft adds an item for each limit to the two RFC 9651 lists. Both share one string and one
// slice, so a response costs two allocations.
func writeDraft(header http.Header, usages []core.Usage) {
	policy := appendLines(make([]byte, 0, 512), header[policyHeader])
	state := appendLines(make([]byte, 0, 256), header[stateHeader])
	for i := range usages {
		u := &usages[i]
		quota, window := quotaOf(u.Limit)
		policy = appendParam(appendItem(policy, u.Name), ";q=", quota)
		state = appendParam(appendItem(state, u.Name), ";r=", min(int64(u.Remaining), quota))
		if window > 0 {
			policy = appendParam(policy, ";w=", window)
			state = appendParam(state, ";t=", wholeSeconds(u.RefillAfter))
		} else if quota > 0 {
			policy = append(policy, `;qu="concurrent-requests"`...)
		}
	}
	text := string(append(policy, state...))
	values := []string{text[:len(policy)], text[len(policy):]}
	header[policyHeader], header[stateHeader] = values[:1:1], values[1:]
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

// writeXRateLimit reports the tightest limit, unless an outer middleware has reported a tighter one.
func writeXRateLimit(header http.Header, usages []core.Usage) {
	u := &usages[0]
	for i := range usages {
		if v := &usages[i]; v.Exceeded && !u.Exceeded || v.Exceeded == u.Exceeded && v.Remaining < u.Remaining {
			u = v
		}
	}
	if outer := header[xRemainingHeader]; len(outer) > 0 && !u.Exceeded {
		if remaining, err := strconv.Atoi(outer[0]); err == nil && remaining < u.Remaining {
			return
		}
	}
	reset := time.Now().Add(u.ResetAfter + time.Second - 1).Unix()
	values := []string{strconv.Itoa(u.Limit.Capacity()), strconv.Itoa(u.Remaining), strconv.FormatInt(reset, 10)}
	header[xLimitHeader], header[xRemainingHeader], header[xResetHeader] = values[:1:1], values[1:2:2], values[2:]
}

// wholeSeconds rounds up, so that a client that waits as long as it is told is not early.
func wholeSeconds(d time.Duration) int64 { return int64((d + time.Second - 1) / time.Second) }

func appendLines(list []byte, lines []string) []byte {
	for _, line := range lines {
		list = append(appendComma(list), line...)
	}
	return list
}

func appendComma(list []byte) []byte {
	if len(list) == 0 {
		return list
	}
	return append(list, ", "...)
}

func appendItem(list []byte, name string) []byte { return appendQuoted(appendComma(list), name) }

func appendParam(item []byte, prefix string, n int64) []byte {
	return strconv.AppendInt(append(item, prefix...), n, 10)
}

// appendQuoted quotes a name of printable ASCII. RFC 9651 and JSON agree on how.
func appendQuoted(dst []byte, name string) []byte {
	dst = append(dst, '"')
	for _, c := range []byte(name) {
		if c == '"' || c == '\\' {
			dst = append(dst, '\\')
		}
		dst = append(dst, c)
	}
	return append(dst, '"')
}
