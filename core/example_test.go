package core_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sluice/sluice/core"
)

// Checking by key, without HTTP.
func ExampleLimiter_Allow() {
	emails := core.MustNew(core.Config{Policy: core.Policy{core.PerHour(2)}})
	for range 3 {
		fmt.Println(emails.Allow(context.Background(), "ann@example.com"))
	}
	// Output:
	// true
	// true
	// false
}

// A refusal says which limit it was, and when to come back.
func ExampleLimiter_Acquire() {
	limiter := core.MustNew(core.Config{Name: "uploads", Policy: core.Policy{core.PerHour(100)}})
	for _, megabytes := range []int{80, 50, 500} {
		permit, err := limiter.Acquire(context.Background(), core.Request{Key: "acme", Cost: megabytes})
		switch refused, _ := errors.AsType[*core.RefusedError](err); {
		case err == nil:
			fmt.Println("admitted, leaving", permit.Usage().Remaining)
			permit.Release()
		case refused != nil && refused.Never:
			fmt.Println("too large for", refused.Limit)
		case refused != nil:
			fmt.Println("retry in", refused.RetryAfter.Round(time.Minute))
		}
	}
	// Output:
	// admitted, leaving 20
	// retry in 18m0s
	// too large for 100/h
}

// Charge an estimate, and settle the true cost afterwards.
func ExamplePermit_SetCost() {
	ctx, req := context.Background(), core.Request{Key: "acme", Cost: 1000}
	tokens := core.MustNew(core.Config{Policy: core.Policy{core.FixedWindow(10_000, time.Hour)}})

	permit, _ := tokens.Acquire(ctx, req)
	permit.SetCost(250)
	permit.Release()

	usages, _ := tokens.Peek(ctx, req)
	fmt.Println(usages[0].Remaining)
	// Output: 9750
}

// Try a limit out before enforcing it.
func ExampleLimit_Shadow() {
	limiter := core.MustNew(core.Config{
		Policy:  core.Policy{core.PerHour(1).Shadow()},
		Observe: func(e core.Event) { fmt.Println(e.Kind, e.Key) },
	})
	for range 2 {
		fmt.Println(limiter.Allow(context.Background(), "acme"))
	}
	// Output:
	// true
	// shadow-refused acme
	// true
}

func ExampleParsePolicy() {
	policy, err := core.ParsePolicy("10 per second burst 20, fixed 10_000/day aligned UTC, concurrent 3")
	fmt.Println(policy, err)
	// Output: 10/s burst 20, fixed 10000/day aligned UTC, concurrent 3 <nil>
}

// Testing without sleeping: inside a synctest bubble, an hour passes at once.
func Example_testingWithoutSleeping() {
	// In your own package, this is func TestRefill(t *testing.T).
	_ = func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			limiter := core.MustNew(core.Config{Policy: core.Policy{core.PerHour(1)}})
			if !limiter.Allow(t.Context(), "ann") || limiter.Allow(t.Context(), "ann") {
				t.Fatal("want one call to pass")
			}
			time.Sleep(time.Hour)
			if !limiter.Allow(t.Context(), "ann") {
				t.Fatal("want a refill after an hour")
			}
		})
	}
}
