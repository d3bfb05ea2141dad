//nolint:bodyclose // it takes the peers' policies, which are generic over *http.Response, for responses
package breaker

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/failsafe-go/failsafe-go/circuitbreaker"
	"github.com/failsafe-go/failsafe-go/failsafehttp"
	"github.com/sony/gobreaker/v2"

	"github.com/sluice/sluice/bench/internal/measure"
	"github.com/sluice/sluice/breaker"
	"github.com/sluice/sluice/internal/testkit/breakersim"
)

// The peers get Sluice's default numbers, as far as they have settings for them.
const (
	peerOpenFor = 10 * time.Second
	peerTimeout = time.Minute
)

const outageSeeds = 3

// A peer must either count every cancelled call as a failure or none, so each runs both ways.
var outageContestants = []struct {
	name string
	wrap func(http.RoundTripper) http.RoundTripper
}{
	{"Sluice", func(base http.RoundTripper) http.RoundTripper {
		transport, err := breaker.NewTransport(base, breaker.Config{})
		if err != nil {
			panic(err)
		}
		return transport
	}},
	{"gobreaker", tunedGobreaker(false)},
	{"gobreaker, ignoring cancellations", tunedGobreaker(true)},
	{"failsafe-go", tunedFailsafe(false)},
	{"failsafe-go, ignoring cancellations", tunedFailsafe(true)},
}

// Outages prints each breaker's mistakes on simulated upstreams and callers, in virtual time.
func Outages(out io.Writer) error {
	columns := []string{"Upstream", "Callers", "Calls"}
	for _, c := range outageContestants {
		columns = append(columns, c.name)
	}
	table := measure.NewTable(out, "Breaker: calls sent to a dead upstream / calls refused to a healthy one", columns...)
	totals := make([]breakersim.Result, len(outageContestants))
	for _, upstream := range breakersim.Upstreams {
		for _, callers := range breakersim.AllCallers {
			results := make([]breakersim.Result, len(outageContestants))
			for i, c := range outageContestants {
				for seed := range uint64(outageSeeds) {
					// Outside a test, synctest needs a T only to report to.
					synctest.Test(new(testing.T), func(*testing.T) {
						results[i].Add(breakersim.Run(seed, upstream, callers, c.wrap))
					})
				}
				totals[i].Add(results[i])
			}
			table.Row(outageRow(upstream.Name, callers.Name, results)...)
		}
	}
	table.Row(outageRow("all", "all", totals)...)
	return nil
}

func outageRow(upstream, callers string, results []breakersim.Result) []any {
	row := []any{upstream, callers, fmt.Sprint(results[0].WhileDead, " / ", results[0].WhileHealthy)}
	for _, r := range results {
		row = append(row, fmt.Sprint(r.SentToDead, " / ", r.RefusedHealthy))
	}
	return row
}

func tunedGobreaker(ignoreCancelled bool) func(http.RoundTripper) http.RoundTripper {
	return func(base http.RoundTripper) http.RoundTripper {
		return bareGobreaker{withTimeout{base}, gobreaker.NewCircuitBreaker[*http.Response](gobreaker.Settings{
			Timeout: peerOpenFor,
			// No Interval, and so no ratio: with one, gobreaker drops the results of hung calls.
			ReadyToTrip: func(c gobreaker.Counts) bool { return c.ConsecutiveFailures >= failuresToOpen },
			IsExcluded:  func(err error) bool { return ignoreCancelled && errors.Is(err, context.Canceled) },
		})}
	}
}

func tunedFailsafe(ignoreCancelled bool) func(http.RoundTripper) http.RoundTripper {
	return func(base http.RoundTripper) http.RoundTripper {
		return failsafehttp.NewRoundTripper(withTimeout{base}, circuitbreaker.NewBuilder[*http.Response]().
			HandleIf(func(resp *http.Response, err error) bool {
				return breaker.DefaultIsFailure(resp, err) && (!ignoreCancelled || !errors.Is(err, context.Canceled))
			}).
			WithFailureThreshold(failuresToOpen).
			WithDelay(peerOpenFor).
			Build())
	}
}

// withTimeout bounds every call of a peer, even one with a longer deadline, which helps it on a hung
// upstream. The simulation's responses have no bodies for the cancellation to cut off.
type withTimeout struct{ base http.RoundTripper }

func (w withTimeout) RoundTrip(req *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithTimeout(req.Context(), peerTimeout)
	defer cancel()
	return w.base.RoundTrip(req.WithContext(ctx))
}
