package overload

import (
	"context"
	"io"

	"github.com/sluice/sluice/bench/internal/measure"
	"github.com/sluice/sluice/core"
)

// Speed times one admission and its release, on a limiter that all threads share.
func Speed(out io.Writer) error {
	table := measure.NewTable(out, "Acquire and Release (allocations in brackets)", "threads", "Shedder", "failsafe-go adaptive", "speed-up")
	ctx := context.Background()
	for _, threads := range []int{1, 2} {
		shedder, peer := core.MustNewShedder(core.ShedderConfig{}), newFailsafe()
		results := measure.Compare(threads,
			measure.Contestant{Worker: func(int) func() {
				return func() {
					permit, _ := shedder.Acquire(ctx, core.PriorityNormal)
					permit.Release()
				}
			}},
			measure.Contestant{Worker: func(int) func() {
				return func() {
					if permit, ok := peer.TryAcquirePermit(); ok {
						permit.Record()
					}
				}
			}},
		)
		table.Row(threads, results[0], results[1], measure.Ratio(results[1].Ns/results[0].Ns))
	}
	return nil
}
