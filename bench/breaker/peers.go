//nolint:bodyclose // it takes the peers' policies, which are generic over *http.Response, for responses
package breaker

import (
	"errors"
	"net/http"
	"time"

	"github.com/failsafe-go/failsafe-go/circuitbreaker"
	"github.com/failsafe-go/failsafe-go/failsafehttp"
	"github.com/failsafe-go/failsafe-go/timeout"
	"github.com/sony/gobreaker/v2"

	"github.com/sluice/sluice/breaker"
)

// Every contestant opens as Sluice does by default, and stays open for longer than it is timed.
const (
	failuresToOpen = 5
	openFor        = time.Hour
)

// wrappers are the contestants, in the order of the table's columns.
var wrappers = []struct {
	name string
	wrap func(base http.RoundTripper, requests []*http.Request) (http.RoundTripper, error)
}{
	{"Sluice", func(base http.RoundTripper, _ []*http.Request) (http.RoundTripper, error) {
		return breaker.NewTransport(base, breaker.Config{OpenFor: openFor})
	}},
	{"failsafehttp", perHost(newFailsafe)},
	{"failsafehttp with a timeout", perHost(newFailsafeWithTimeout)},
	{"gobreaker", perHost(newGobreaker)},
}

// perHost gives a peer, which has one circuit, one for each host in the cheapest way there is: a map
// filled beforehand and read with no lock.
func perHost(wrap func(http.RoundTripper) http.RoundTripper) func(http.RoundTripper, []*http.Request) (http.RoundTripper, error) {
	return func(base http.RoundTripper, requests []*http.Request) (http.RoundTripper, error) {
		transports := make(byHost)
		for _, req := range requests {
			transports[req.URL.Host] = wrap(base)
		}
		return transports, nil
	}
}

type byHost map[string]http.RoundTripper

func (m byHost) RoundTrip(req *http.Request) (*http.Response, error) {
	return m[req.URL.Host].RoundTrip(req)
}

func newFailsafe(base http.RoundTripper) http.RoundTripper {
	return failsafehttp.NewRoundTripper(base, failsafeCircuit())
}

// newFailsafeWithTimeout does what Sluice does by default for a request with no deadline.
func newFailsafeWithTimeout(base http.RoundTripper) http.RoundTripper {
	return failsafehttp.NewRoundTripper(base, failsafeCircuit(), timeout.New[*http.Response](time.Minute))
}

func failsafeCircuit() circuitbreaker.CircuitBreaker[*http.Response] {
	return circuitbreaker.NewBuilder[*http.Response]().
		HandleIf(breaker.DefaultIsFailure).
		WithFailureThreshold(failuresToOpen).
		WithDelay(openFor).
		Build()
}

// bareGobreaker is the floor: one Execute, with no timeout and no regard for the body.
type bareGobreaker struct {
	base    http.RoundTripper
	circuit *gobreaker.CircuitBreaker[*http.Response]
}

func newGobreaker(base http.RoundTripper) http.RoundTripper {
	return bareGobreaker{base, gobreaker.NewCircuitBreaker[*http.Response](gobreaker.Settings{
		Timeout:     openFor,
		ReadyToTrip: func(c gobreaker.Counts) bool { return c.ConsecutiveFailures >= failuresToOpen },
	})}
}

var errFailed = errors.New("the call failed")

func (g bareGobreaker) RoundTrip(req *http.Request) (*http.Response, error) {
	return g.circuit.Execute(func() (*http.Response, error) {
		resp, err := g.base.RoundTrip(req)
		if err == nil && breaker.DefaultIsFailure(resp, nil) {
			return nil, errFailed
		}
		return resp, err
	})
}
