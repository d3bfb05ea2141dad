package main

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/breaker"
)

// breakerScene takes an upstream through an outage, and shows what its caller sees and what it is spared.
func breakerScene(out io.Writer) error {
	const openFor = 500 * time.Millisecond
	var status, arrived atomic.Int64
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		arrived.Add(1)
		w.WriteHeader(int(status.Load()))
	}))
	defer upstream.Close()

	client, err := breaker.Wrap(upstream.Client(), breaker.Config{OpenFor: openFor})
	if err != nil {
		return err
	}
	circuit := func() breaker.Circuit { return breaker.TransportOf(client).Circuits()[0] }

	for _, act := range []struct {
		name          string
		status, calls int
		awaitProbe    bool
	}{
		{"healthy", http.StatusOK, 3, false},
		{"failing", http.StatusInternalServerError, 5, false},
		{"fused", http.StatusInternalServerError, 3, false},
		{"probing", http.StatusInternalServerError, 3, true},
		{"recovered", http.StatusOK, 3, true},
	} {
		if act.awaitProbe {
			time.Sleep(circuit().TimeLeft)
		}
		status.Store(int64(act.status))
		answers, err := callThroughBreaker(client, upstream.URL, act.calls)
		if err != nil {
			return err
		}
		after := circuit()
		state := after.State.String()
		if after.State == breaker.Open {
			state += " for " + after.TimeLeft.Round(100*time.Millisecond).String()
		}
		fmt.Fprintf(out, "  %-10s %-24s %d reached the upstream; circuit %s\n", act.name, answers, arrived.Swap(0), state)
	}
	return nil
}

// callThroughBreaker makes n calls and lists their statuses, or "refused".
func callThroughBreaker(client *http.Client, url string, n int) (string, error) {
	var answers []string
	for range n {
		resp, err := client.Get(url)
		switch {
		case errors.Is(err, breaker.ErrOpen):
			answers = append(answers, "refused")
		case err != nil:
			return "", err
		default:
			resp.Body.Close()
			answers = append(answers, fmt.Sprint(resp.StatusCode))
		}
	}
	return strings.Join(answers, " "), nil
}
