package overload

import (
	"context"
	"fmt"
	"io"

	"github.com/sluice/sluice/bench/internal/measure"
	"github.com/sluice/sluice/core"
)

// Speed times one admission and its release, on a limiter that all threads share.
func Speed(out io.Writer) error {
	table := measure.NewTable(out, "Acquire and Release (allocations in brackets)", "threads", "routes", "Shedder", "failsafe-go adaptive", "speed-up")
	ctx := context.Background()
	for _, c := range []struct{ threads, routes int }{{1, 1}, {2, 1}, {1, 1000}, {2, 1000}} {
		threads, work := c.threads, make([]core.Work, c.routes)
		for i := range work {
			work[i] = core.Work{Route: fmt.Sprintf("GET /api/v1/things%d/:id", i), Key: "192.0.2.1"}
		}
		shedder, peer := core.MustNewShedder(core.ShedderConfig{}), newFailsafe()
		results := measure.Compare(threads,
			measure.Contestant{Worker: func(int) func() {
				next := 0
				return func() {
					if next++; next == len(work) {
						next = 0
					}
					permit, _ := shedder.AcquireFor(ctx, work[next])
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
		table.Row(threads, c.routes, results[0], results[1], measure.Ratio(results[1].Ns/results[0].Ns))
	}
	return nil
}
