// Package breaker measures what a circuit breaker adds to an HTTP call, over a transport that does
// nothing, and how well it tells a dead upstream from a healthy one.
package breaker

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/sluice/sluice/bench/internal/measure"
)

// A scenario is the calls that the contestants are timed on.
type scenario struct {
	name     string
	status   int // the upstream's only answer; a 500 has opened every circuit before the timing starts
	deadline bool
}

var scenarios = []scenario{
	{"with a deadline", http.StatusOK, true},
	{"with no deadline", http.StatusOK, false},
	{"refused, circuit open", http.StatusInternalServerError, true},
}

// Run prints the time and allocations that each breaker adds to a call.
func Run(out io.Writer) error {
	table := measure.NewTable(out, "Breaker: time (allocations) added to a call",
		"Call", "Hosts", "Threads", "Sluice", "failsafehttp", "failsafehttp with a timeout",
		"gobreaker Execute", "Sluice / the peer")
	for _, s := range scenarios {
		for _, hosts := range []int{1, 1000} {
			for _, threads := range []int{1, 2} {
				added, err := s.measure(hosts, threads)
				if err != nil {
					return fmt.Errorf("%s: %w", s.name, err)
				}
				ours, failsafe, timed, bare := added[0], added[1], added[2], added[3]
				peer := failsafe
				if !s.deadline { // Sluice then adds a timeout, so its peer is the one that does too
					peer = timed
				}
				table.Row(s.name, hosts, threads, ours, failsafe, timed, bare, measure.Ratio(ours.Ns/peer.Ns))
			}
		}
	}
	return nil
}

// measure returns what each of wrappers costs beyond the bare call. A refusal replaces the call, so
// its whole cost is given.
func (s scenario) measure(hosts, threads int) ([]measure.Result, error) {
	ctx := context.Background()
	if s.deadline {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Hour)
		defer cancel()
	}
	requests := make([]*http.Request, hosts)
	for i := range requests {
		var err error
		url := fmt.Sprintf("https://api-%d.example.com/v1/items", i)
		if requests[i], err = http.NewRequestWithContext(ctx, http.MethodGet, url, nil); err != nil {
			return nil, err
		}
	}

	base := upstream(s.status)
	contestants := []measure.Contestant{caller("no breaker", base, requests)}
	for _, w := range wrappers {
		transport, err := w.wrap(base, requests)
		if err == nil {
			err = s.prepare(transport, requests)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", w.name, err)
		}
		contestants = append(contestants, caller(w.name, transport, requests))
	}

	results := measure.Compare(threads, contestants...)
	bare, added := results[0], results[1:]
	if !s.refuses() {
		for i := range added {
			added[i] = added[i].Less(bare)
		}
	}
	return added, nil
}

func (s scenario) refuses() bool { return s.status != http.StatusOK }

// prepare calls each host often enough to trip its circuit, and checks that the scenario then holds.
func (s scenario) prepare(transport http.RoundTripper, requests []*http.Request) error {
	for _, req := range requests {
		for range failuresToOpen {
			call(transport, req)
		}
		if answered := call(transport, req); answered == s.refuses() {
			return errors.New("a circuit is not in the state that is to be timed")
		}
	}
	return nil
}

func caller(name string, transport http.RoundTripper, requests []*http.Request) measure.Contestant {
	return measure.Contestant{Name: name, Worker: func(thread int) func() {
		next := thread * len(requests) / 2
		return func() {
			next = (next + 1) % len(requests)
			call(transport, requests[next])
		}
	}}
}

func call(transport http.RoundTripper, req *http.Request) (answered bool) {
	resp, err := transport.RoundTrip(req)
	if err != nil {
		return false
	}
	resp.Body.Close()
	return true
}

// An upstream answers with its status at once. The body is not http.NoBody, which Sluice would not
// have to follow.
type upstream int

func (u upstream) RoundTrip(req *http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: int(u), Body: emptyBody{}, Request: req}, nil
}

type emptyBody struct{}

func (emptyBody) Read([]byte) (int, error) { return 0, io.EOF }
func (emptyBody) Close() error             { return nil }
