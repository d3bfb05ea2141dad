package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/internal/testkit/redistest"
)

// meterPolicy counts, and never refuses.
var meterPolicy = core.Policy{core.FixedWindow(1<<30, time.Hour)}

// freezeAndCheckBill has both replicas charge one customer before, during and after a pause of Redis. In the
// end Redis must hold exactly what was charged.
func (w *world) freezeAndCheckBill(redis *redistest.Server) error {
	customer := core.Request{Key: strconv.Itoa(rand.Int()), Cost: 5}
	var bill int
	chargeFor := func(length time.Duration) error {
		for start := time.Now(); time.Since(start) < length; time.Sleep(5 * time.Millisecond) {
			cost, err := charge(w.replicas[rand.N(2)].meter, customer)
			if bill += cost; err != nil {
				return err
			}
		}
		return nil
	}
	if err := errors.Join(chargeFor(outageFor/4), redis.Freeze(), chargeFor(outageFor), redis.Thaw(), chargeFor(outageFor/4)); err != nil {
		return err
	}
	var usages []core.Usage
	if err := redistest.Await("Redis to hold the bill", func() bool {
		usages, _ = w.replicas[0].meter.Peek(context.Background(), customer)
		return len(usages) == 1 && !usages[0].Local && usages[0].Used == bill
	}); err != nil {
		return fmt.Errorf("%d was charged, and the usage is %+v: %w", bill, usages, err)
	}
	w.checkedBills.Add(1)
	return nil
}

// charge adds to a customer's usage, by a request with a late cost or by an adjustment, and returns how much.
func charge(meter *core.Limiter, customer core.Request) (cost int, err error) {
	if cost = rand.N(10); rand.N(4) == 0 {
		_, err = meter.Adjust(context.Background(), customer, cost)
		return cost, err
	}
	permit, err := meter.Acquire(context.Background(), customer)
	permit.SetCost(cost)
	permit.Release()
	return cost, err
}
