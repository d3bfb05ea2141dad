// Package opstest is a small service for the tests of metrics and admin to watch.
package opstest

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/sluice/sluice/breaker"
	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/httplimit"
	"github.com/sluice/sluice/ops"
	"github.com/sluice/sluice/ops/rules"
)

// A Service has one part of each kind: the file limits.yaml, the shedder "front" and the transport
// "partners".
type Service struct {
	Parts ops.Parts
	t     *testing.T
	path  string
	app   http.Handler
}

// New returns a Service with the rules.
func New(t *testing.T, file string, opts rules.Options) *Service {
	t.Helper()
	s := &Service{t: t, path: filepath.Join(t.TempDir(), "limits.yaml")}
	s.write(file)
	opts.OnReload = func(error) {}
	set, err := rules.Load(s.path, opts)
	if err != nil {
		t.Fatal(err)
	}
	transport, err := breaker.NewTransport(upstreams{}, breaker.Config{Failures: 2})
	if err != nil {
		t.Fatal(err)
	}
	s.app = httplimit.From(set)(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	s.Parts = ops.Parts{
		Rules:      []*rules.Set{set},
		Shedders:   []*core.Shedder{core.MustNewShedder(core.ShedderConfig{Name: "front", Max: 1})},
		Transports: map[string]*breaker.Transport{"partners": transport},
	}
	return s
}

func (s *Service) write(file string) {
	s.t.Helper()
	if err := os.WriteFile(s.path, []byte(file), 0o600); err != nil {
		s.t.Fatal(err)
	}
}

// Reload replaces the file.
func (s *Service) Reload(file string) error {
	s.t.Helper()
	s.write(file)
	return s.Parts.Rules[0].Reload()
}

// Expect sends a request from 192.0.2.1 for each status, with the key in X-Key, and checks them.
func (s *Service) Expect(key string, statuses ...int) {
	s.t.Helper()
	for i, want := range statuses {
		w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/", nil)
		r.Header.Set("X-Key", key)
		if s.app.ServeHTTP(w, r); w.Code != want {
			s.t.Fatalf("request %d with the key %.60q: status %d, want %d", i+1, key, w.Code, want)
		}
	}
}

// Call makes n calls through the transport, and returns the last one's error. The path /fail answers
// 500. No call leaves the process.
func (s *Service) Call(url string, n int) (err error) {
	for range n {
		var resp *http.Response
		if resp, err = (&http.Client{Transport: s.Parts.Transports["partners"]}).Get(url); err == nil {
			resp.Body.Close()
		}
	}
	return err
}

type upstreams struct{}

func (upstreams) RoundTrip(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	if r.URL.Path == "/fail" {
		w.WriteHeader(http.StatusInternalServerError)
	}
	return w.Result(), nil
}
