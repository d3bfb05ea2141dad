package engine

import (
	"net/http"
	"strconv"
	"sync/atomic"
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
	style  sluice.HeaderStyle
	status int // of a refusal; 0 for the usual one
	items  atomic.Pointer[[]*item]
	joint  atomic.Pointer[Problem] // the latest refusal by several limits at once
}

// tell sets the headers of an admitted request.
func (t *teller) tell(header http.Header, permit *core.Permit) {
	var d draft
	t.addPermit(header, &d, permit)
	d.write(header)
}

func (t *teller) addPermit(header http.Header, d *draft, permit *core.Permit) {
	if t.style != sluice.NoHeaders {
		var room [usageRoom]core.Usage
		t.add(header, d, permit.AppendUsages(room[:0]))
	}
}

// add tells of the usages: in the draft, in the X-RateLimit headers, or both.
func (t *teller) add(header http.Header, d *draft, usages []core.Usage) {
	if t.style == sluice.DraftHeaders || t.style == sluice.BothHeaders {
		for i := range usages {
			d.add(t.item(&usages[i]), &usages[i])
		}
	}
	if t.style == sluice.XRateLimitHeaders || t.style == sluice.BothHeaders {
		writeXRateLimit(header, usages)
	}
}

func isTold(l *core.Limit) bool { return !l.IsShadow() && l.Kind() != "unlimited" }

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

func appendParam(item []byte, prefix string, n int64) []byte {
	return strconv.AppendInt(append(item, prefix...), n, 10)
}
