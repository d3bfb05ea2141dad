package limits

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"regexp"
	"slices"
	"strconv"

	"github.com/sluice/sluice/bench/internal/measure"
	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/echolimit"
	"github.com/sluice/sluice/ginlimit"
)

// Wrk prints the throughput of real servers on loopback, with and without the default middleware.
func Wrk(out io.Writer) error {
	const rounds = 9
	roomy := core.PerSecond(1e6)
	table := measure.NewTable(out, "End to end with wrk, 64 connections, an empty handler",
		"Framework", "Bare, requests/s", "With PerIP", "With the same headers and no limiter", "With NoHeaders")
	for _, f := range []struct {
		framework
		limited http.Handler
	}{
		{frameworks[0], ginApp(ginlimit.PerIP(roomy))},
		{frameworks[1], echo4App(echolimit.PerIP(roomy))},
	} {
		var rates [4][]float64
		silent := f.ours(setUp{rules: 1, feature: noHeaders, n: roomFor(1)})
		for range rounds {
			for i, handler := range []http.Handler{f.bare, f.limited, withHeadersOf(f.limited, f.bare), silent} {
				rate, err := runWrk(handler)
				if err != nil {
					return err
				}
				if i > 0 { // as a share of the bare run just before
					rate /= rates[0][len(rates[0])-1] / 100
				}
				rates[i] = append(rates[i], rate)
			}
		}
		for _, r := range rates {
			slices.Sort(r)
		}
		share := func(i int) string { return fmt.Sprintf("%.1f%%", rates[i][rounds/2]) }
		table.Row(f.name, int(rates[0][rounds/2]), share(1), share(2), share(3))
	}
	return nil
}

// withHeadersOf adds the headers of one of model's responses to each of next's, to show what sending
// them costs net/http, the kernel and the client.
func withHeadersOf(model, next http.Handler) http.Handler {
	sample := httptest.NewRecorder()
	model.ServeHTTP(sample, httptest.NewRequest(http.MethodGet, route, nil))
	policy, state := sample.Header().Values("RateLimit-Policy"), sample.Header().Values("RateLimit")
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header()["Ratelimit-Policy"], w.Header()["Ratelimit"] = policy, state
		next.ServeHTTP(w, r)
	})
}

var (
	wrkRate   = regexp.MustCompile(`Requests/sec:\s+([\d.]+)`)
	wrkErrors = regexp.MustCompile(`Non-2xx|Socket errors`)
)

func runWrk(handler http.Handler) (float64, error) {
	server := httptest.NewServer(handler)
	defer server.Close()
	report, err := exec.Command("wrk", "-t1", "-c64", "-d1s", server.URL+route).CombinedOutput()
	if err != nil {
		return 0, fmt.Errorf("wrk: %w", err)
	}
	rate := wrkRate.FindSubmatch(report)
	if rate == nil || wrkErrors.Match(report) {
		return 0, fmt.Errorf("wrk reported:\n%s", report)
	}
	return strconv.ParseFloat(string(rate[1]), 64)
}
