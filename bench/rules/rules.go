// Package rules times requests behind a rules file: as the file grows, and beside a rule written in Go.
package rules

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/sluice/sluice/bench/internal/measure"
	"github.com/sluice/sluice/ops/rules"
)

const (
	tenantHeader = "X-Tenant"
	generous     = "1000000000/s" // refuses nothing
	clients      = 10
)

// Request i meets rule i and no other, whichever way the rules are told apart.
var ways = []struct {
	name  string
	match func(i int) string
}{
	{"route", func(i int) string { return fmt.Sprintf("{routes: /v1/r%d/*}", i) }},
	{"header value", func(i int) string { return fmt.Sprintf("{routes: /v1/*, headers: {%s: t%d}}", tenantHeader, i) }},
	{"address range", func(i int) string { return fmt.Sprintf("{routes: /v1/*, addresses: %s.0/%d}", network(i), 24+i%6) }},
}

func network(i int) string { return fmt.Sprintf("100.%d.%d", 64+i/256, i%256) }

func request(i int) *http.Request {
	r := httptest.NewRequest(http.MethodGet, fmt.Sprintf("/v1/r%d/42", i), nil)
	r.RemoteAddr = network(i) + ".1:443"
	r.Header.Set(tenantHeader, fmt.Sprint("t", i))
	return r
}

// Run prints the tables. It needs redis-server.
func Run(out io.Writer) error {
	dir, err := os.MkdirTemp("", "sluice-rules")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "limits.yaml")
	return errors.Join(size(out, path), growth(out, path), besideGo(out, path))
}

func growth(out io.Writer, path string) error {
	table := measure.NewTable(out, "A whole request as the rules file grows (allocations); the target is at most 2x",
		"Framework", "Rules told apart by", "10 rules", "1,000 rules", "Ratio")
	for _, f := range frameworks() {
		for _, way := range ways {
			var contestants []measure.Contestant
			for _, n := range []int{10, 1000} {
				var file strings.Builder
				for i := range n {
					fmt.Fprintf(&file, "  - {name: r%03d, limit: %s, match: %s}\n", i, generous, way.match(i))
				}
				set, err := load(path, file.String(), rules.Options{})
				if err != nil {
					return err
				}
				c, err := contestant(f.inFile(set), n)
				if err != nil {
					return fmt.Errorf("%s, %d rules by %s: %w", f.name, n, way.name, err)
				}
				contestants = append(contestants, c)
			}
			results := measure.Compare(1, contestants...)
			table.Row(f.name, way.name, results[0], results[1], measure.Ratio(results[1].Ns/results[0].Ns))
		}
	}
	return nil
}

func besideGo(out io.Writer, path string) error {
	table := measure.NewTable(out, "A whole request behind one rule, by method and keyed by a header (allocations)",
		"Framework", "Threads", "In Go", "In a file", "Ratio")
	set, err := load(path, fmt.Sprintf("  - {name: api, limit: %s, match: {methods: GET}, key: header:%s}", generous, tenantHeader), rules.Options{})
	if err != nil {
		return err
	}
	for _, f := range frameworks() {
		inGo, goErr := contestant(f.inGo(set.Limiter("api")), clients)
		inFile, fileErr := contestant(f.inFile(set), clients)
		if err := errors.Join(goErr, fileErr); err != nil {
			return fmt.Errorf("%s: %w", f.name, err)
		}
		for _, threads := range slices.Compact([]int{1, runtime.NumCPU()}) {
			results := measure.Compare(threads, inGo, inFile)
			table.Row(f.name, threads, results[0], results[1], measure.Ratio(results[1].Ns/results[0].Ns))
		}
	}
	return nil
}

func load(path, list string, opts rules.Options) (*rules.Set, error) {
	if err := os.WriteFile(path, []byte("rules:\n"+list), 0o600); err != nil {
		return nil, err
	}
	return rules.Load(path, opts)
}

// contestant sends requests for ten rules, spread over a file of n, once it has seen that exactly one
// rule admits each.
func contestant(app http.Handler, n int) (measure.Contestant, error) {
	for i := 0; i < n; i += n / clients {
		w := httptest.NewRecorder()
		app.ServeHTTP(w, request(i))
		if policies := w.Header().Get("RateLimit-Policy"); w.Code != http.StatusOK || strings.Count(policies, ";q=") != 1 {
			return measure.Contestant{}, fmt.Errorf("request %d got %d under %q", i, w.Code, policies)
		}
	}
	return measure.Contestant{Worker: func(thread int) func() {
		var requests []*http.Request
		for i := 0; i < n; i += n / clients {
			requests = append(requests, request(i+thread*n))
		}
		w, next := discard{}, 0
		return func() {
			clear(w)
			app.ServeHTTP(w, requests[next])
			next = (next + 1) % len(requests)
		}
	}}, nil
}

// discard is a ResponseWriter that is only its header.
type discard http.Header

func (d discard) Header() http.Header       { return http.Header(d) }
func (discard) Write(p []byte) (int, error) { return len(p), nil }
func (discard) WriteHeader(int)             {}
