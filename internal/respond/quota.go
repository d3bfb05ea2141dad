package respond

import (
	"math"
	"time"

	"github.com/sluice/sluice/core"
)

// A quota is a RateLimit-Policy header's q (units) and w (seconds). The window is 0 for a limit that has no period.
type quota struct{ units, window int64 }

// quotaOf states a limit as the IETF's RateLimit header draft needs it: a quota per window of whole seconds.
// The quota is at least the burst, so that what remains never exceeds it: "10/s burst 25" is 30 per 3 seconds.
// The window is 0 for a limit that has no period.
func quotaOf(l *core.Limit) (quota, window int64) {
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
