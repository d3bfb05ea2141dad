package breaker

import (
	"sync"
	"time"
)

const (
	budgetPeriod  = 10 * time.Second
	callsPerRetry = 5
	minRetries    = 10 // in each period, so that a quiet client can retry too
)

// A retryBudget keeps one circuit's retries to a share of its calls, so that they cannot multiply an
// outage. Nothing is saved from one period for the next: an hour of health buys no storm.
type retryBudget struct {
	mu             sync.Mutex
	periodStart    time.Time
	calls, retries int
}

// earn notes a call's first attempt.
func (b *retryBudget) earn() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.roll()
	b.calls++
}

// spend takes one retry, if there is one to take.
func (b *retryBudget) spend() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.roll()
	if b.retries >= max(minRetries, b.calls/callsPerRetry) {
		return false
	}
	b.retries++
	return true
}

func (b *retryBudget) roll() {
	if time.Since(b.periodStart) >= budgetPeriod {
		b.periodStart, b.calls, b.retries = time.Now(), 0, 0
	}
}
