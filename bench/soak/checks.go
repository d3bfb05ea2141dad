package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sluice/sluice/breaker"
	"github.com/sluice/sluice/core"
)

func (w *world) storesUp() bool {
	for _, r := range w.replicas {
		if r.sharedRate.Stats().StoreDown {
			return false
		}
	}
	return true
}

// allowance is the most that the token bucket admits in so long.
func allowance(d time.Duration) int64 { return burst + int64(rate*d.Seconds()) }

// localDecisions returns how many decisions on the shared limits were made without Redis.
func (w *world) localDecisions() (n uint64) {
	for _, r := range w.replicas {
		n += r.sharedRate.Stats().LocalDecisions + r.sharedSlots.Stats().LocalDecisions
	}
	return n
}

// checkSharedWhileHealthy watches the shared limits for a while. If Redis makes every decision in that
// time, the two replicas together must keep to them.
func (w *world) checkSharedWhileHealthy(length time.Duration) error {
	local := w.localDecisions()
	time.Sleep(length / 4) // requests that were let in during the outage finish
	rated, slotted := w.gauges["/shared-rate"], w.gauges["/shared-slots"]
	if peak := slotted.peak.Swap(0); peak > 2*slots {
		return fmt.Errorf("%d shared slots were held in an outage, over %d for each replica", peak, slots)
	}
	start, before := time.Now(), rated.total.Load()
	time.Sleep(length - length/4)
	admitted, peak := rated.total.Load()-before, slotted.peak.Load()
	if w.localDecisions() != local {
		return nil
	}
	w.checkedWindows.Add(1)
	// A handler starts a moment after its decision, so one from before the window may be counted in it.
	if most := allowance(time.Since(start)) + 1; admitted > most || peak > slots {
		return fmt.Errorf("with Redis up, %d passed where %d may, and %d slots of %d were held", admitted, most, peak, slots)
	}
	return nil
}

func (w *world) checkLimits() error {
	most := allowance(time.Since(w.start))
	var errs []error
	for what, c := range map[string]struct{ got, most int64 }{
		"admitted by the local bucket":             {w.gauges["/local-rate"].total.Load(), most},
		"inside the local semaphore":               {w.gauges["/local-slots"].peak.Load(), slots},
		"admitted by the shared bucket, all along": {w.gauges["/shared-rate"].total.Load(), 2 * most},
	} {
		if c.got > c.most {
			errs = append(errs, fmt.Errorf("%d were %s, over %d", c.got, what, c.most))
		}
	}
	return errors.Join(errs...)
}

func (w *world) tallies() map[string]int64 {
	r := w.replicas[0]
	return map[string]int64{
		"warnings": int64(r.quota.Stats().Warnings), "bans": int64(r.login.Stats().Bans), "local decisions": int64(w.localDecisions()),
		"fallbacks": w.fallbacks.Load(), "sightings of a limited route": w.limitedRoutes.Load(), "admin pages": w.pages.Load(),
		"bills checked": w.checkedBills.Load(),
		"answers":       w.answers.Load(), "hang-ups": w.hangUps.Load(), "panics": w.panics.Load(), "reloads": w.reloads.Load(),
		"store events": w.healthChanges.Load(), "circuit changes": w.circuitChanges.Load(),
		"evictions": int64(w.churn.Stats().Evicted), "healthy spells checked": w.checkedWindows.Load(),
	}
}

func (w *world) report() { fmt.Println(time.Since(w.start).Round(time.Second), w.tallies()) }

// checkExercised fails a run in which something that was to happen never did.
func (w *world) checkExercised() error {
	for what, n := range w.tallies() {
		if n == 0 {
			return fmt.Errorf("there were no %s", what)
		}
	}
	return nil
}

// checkPermits waits for every slot to come back. One whose release met an outage comes back with the
// end of its lease.
func (w *world) checkPermits() error {
	var err error
	for deadline := time.Now().Add(30 * time.Second); time.Now().Before(deadline); time.Sleep(100 * time.Millisecond) {
		if err = w.stillHeld(); err == nil {
			break
		}
	}
	return err
}

func (w *world) stillHeld() error {
	for _, r := range w.replicas {
		for _, l := range []*core.Limiter{w.localSlots, r.sharedSlots} {
			usages, err := l.Peek(context.Background(), core.Request{Key: everyone})
			if err != nil || usages[0].Remaining != slots {
				return fmt.Errorf("%s is left with %+v, %w", l.Name(), usages, err)
			}
		}
		if stats := r.shedder.Stats(); stats.InFlight+stats.Queued > 0 {
			return fmt.Errorf("a shedder is left with %+v", stats)
		}
	}
	for _, c := range breaker.TransportOf(w.client).Circuits() {
		if c.InFlight > 0 {
			return fmt.Errorf("a circuit is left with %+v", c)
		}
	}
	return nil
}
