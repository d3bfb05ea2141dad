package engine

import (
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/sluice/sluice"
	"github.com/sluice/sluice/core"
)

// The names are as net/http spells them, so that the header map can be written directly.
const (
	retryAfterHeader = "Retry-After"
	policyHeader     = "Ratelimit-Policy"
	stateHeader      = "Ratelimit"
	xLimitHeader     = "X-Ratelimit-Limit"
	xRemainingHeader = "X-Ratelimit-Remaining"
	xResetHeader     = "X-Ratelimit-Reset"
)

// usageRoom is how many limits the headers are written for without allocating.
const usageRoom = 3

// A teller tells clients where they stand with one rule's limits.
type teller struct {
	style sluice.HeaderStyle
	items itemCache
}

// tell sets the headers of an admitted request.
func (t *teller) tell(header http.Header, permit *core.Permit) {
	if t.style != sluice.NoHeaders {
		var room [usageRoom]core.Usage
		t.write(header, permit.AppendUsages(room[:0]))
	}
}

func (t *teller) write(header http.Header, usages []core.Usage) {
	if t.style == sluice.DraftHeaders || t.style == sluice.BothHeaders {
		t.writeDraft(header, usages)
	}
	if t.style == sluice.XRateLimitHeaders || t.style == sluice.BothHeaders {
		writeXRateLimit(header, usages)
	}
}

func isTold(l *core.Limit) bool { return !l.IsShadow() && l.Kind() != "unlimited" }

// writeDraft adds an item for each limit to the two RFC 9651 lists. A lone item's policy is the same
// string in every response, so the usual one costs two allocations.
func (t *teller) writeDraft(header http.Header, usages []core.Usage) {
	var policy string
	state := make([]byte, 0, 128)
	if len(header) > 0 {
		policy, state = strings.Join(header[policyHeader], ", "), append(state, strings.Join(header[stateHeader], ", ")...)
	}
	for i := range usages {
		u := &usages[i]
		it := t.items.find(u)
		if it.policy == "" {
			continue
		}
		if policy == "" {
			policy = it.policy
		} else {
			policy += ", " + it.policy
		}
		state = appendParam(appendComma(state), it.statePrefix, min(int64(u.Remaining), it.quota))
		if it.timed {
			state = appendParam(state, ";t=", wholeSeconds(u.RefillAfter))
		}
	}
	if policy != "" {
		values := []string{policy, string(state)}
		header[policyHeader], header[stateHeader] = values[:1:1], values[1:]
	}
}

// writeXRateLimit reports the tightest limit, unless an outer middleware has reported a tighter one.
func writeXRateLimit(header http.Header, usages []core.Usage) {
	var u *core.Usage
	for i := range usages {
		if v := &usages[i]; isTold(&v.Limit) && (u == nil || v.Exceeded && !u.Exceeded || v.Exceeded == u.Exceeded && v.Remaining < u.Remaining) {
			u = v
		}
	}
	if u == nil {
		return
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

func appendComma(list []byte) []byte {
	if len(list) == 0 {
		return list
	}
	return append(list, ", "...)
}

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
