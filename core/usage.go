package core

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/sluice/sluice/core/internal/limits"
)

// Usage is how one key stands with one limit.
type Usage struct {
	// Name is unique within the limiter. It is the limiter's name, followed by the limit's shape, as in
	// "api-fixed-1d", unless that is the shape of the only limit that Config.Policy enforces.
	Name  string
	Limit Limit
	// Used is the cost that counts against the limit now. After a late cost or Adjust it can be more than
	// the limit holds. It is 0 if nothing is recorded, and always for Unlimited.
	Used int
	// Remaining is the cost that the limit would still admit.
	Remaining int
	// ResetAfter is the time until the limit is full again, and RefillAfter the time until Remaining
	// next grows. Both are 0 for a semaphore.
	ResetAfter, RefillAfter time.Duration
	// Wait is the time until this limit would admit the request. It is 0 if it does now, and also if it
	// never can, which Exceeded tells apart.
	Wait time.Duration
	// BannedFor is the time until the key's ban ends, or 0. Meanwhile nothing remains.
	BannedFor time.Duration
	// Exceeded reports that this limit refused the request; for a shadow or a Peek, that it would have.
	Exceeded bool
	// Local reports that the Store did not answer, so the figures are this process's estimate: what it last
	// saw, and what it has admitted since, on the guess that each other process has admitted as much.
	Local bool
}

func (d *decision) usage(i int) (u Usage) {
	d.readUsage(&u, i)
	return u
}

// readUsage sets u to the key's use of the decision's i-th limit. It fills u in place because a Usage
// is large enough for copies to show in a request's time.
func (d *decision) readUsage(u *Usage, i int) {
	limit, result := d.set.Limits[i], &d.results()[i]
	used, remaining, refillAfter := limit.Usage(result)
	u.Name, u.Limit.params = limit.Name, limit.Params
	u.Used, u.Remaining = clampInt(used), clampInt(remaining)
	u.Exceeded, u.Local = result.Wait > 0, d.isLocal()
	u.ResetAfter, u.RefillAfter = time.Duration(result.ResetAfter), time.Duration(refillAfter)
	if u.Wait, u.BannedFor = time.Duration(result.Wait), 0; result.Wait == limits.Never {
		u.Wait = 0
	}
	if d.set.HasBan {
		u.showBan(time.Duration(d.set.BannedFor(i, d.results())))
	}
}

// showBan makes the usage say that nothing remains for so long, unless that is 0.
func (u *Usage) showBan(left time.Duration) {
	if left == 0 {
		return
	}
	if u.Remaining > 0 || u.RefillAfter < left {
		u.RefillAfter = left
	}
	u.BannedFor, u.Remaining, u.ResetAfter = left, 0, max(u.ResetAfter, left)
}

func (d *decision) appendUsages(dst []Usage) []Usage {
	start := len(dst)
	dst = slices.Grow(dst, d.set.Visible)[:start+d.set.Visible]
	for i := range d.set.Visible {
		d.readUsage(&dst[start+i], i)
	}
	return dst
}

// compareTightness puts the limit that is closest to refusing first: enforced before shadow, then the
// least remaining, then the latest to reset.
func compareTightness(a, b Usage) int {
	switch {
	case a.Limit.IsShadow() == b.Limit.IsShadow():
		return cmp.Or(cmp.Compare(a.Remaining, b.Remaining), cmp.Compare(b.ResetAfter, a.ResetAfter))
	case a.Limit.IsShadow():
		return 1
	default:
		return -1
	}
}

func clampInt(n int64) int { return int(min(n, math.MaxInt)) }
