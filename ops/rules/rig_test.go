package rules_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/sluice/sluice/httplimit"
	"github.com/sluice/sluice/ops/rules"
)

// A service is a rules file on disk, and a handler behind it.
type service struct {
	t    testing.TB
	path string
	set  *rules.Set
	app  http.Handler

	mu      sync.Mutex
	reports []error
}

func write(t testing.TB, path, text string) string {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func tempFile(t testing.TB, text string) string {
	t.Helper()
	return write(t, filepath.Join(t.TempDir(), "limits.yaml"), text)
}

func start(t testing.TB, text string) *service {
	t.Helper()
	return startAt(t, tempFile(t, text), rules.Options{})
}

func startAt(t testing.TB, path string, opts rules.Options) *service {
	t.Helper()
	s := &service{t: t, path: path}
	opts.OnReload = func(err error) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.reports = append(s.reports, err)
	}
	var err error
	if s.set, err = rules.Load(path, opts); err != nil {
		t.Fatal(err)
	}
	s.handle(func(http.ResponseWriter, *http.Request) {})
	return s
}

func (s *service) handle(h http.HandlerFunc) { s.app = httplimit.From(s.set)(h) }

func (s *service) reported() []error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.reports)
}

func (s *service) reload(text string) {
	s.t.Helper()
	write(s.t, s.path, text)
	if err := s.set.Reload(); err != nil {
		s.t.Fatal(err)
	}
}

func (s *service) do(r *http.Request) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	s.app.ServeHTTP(w, r)
	return w
}

func (s *service) get(target string) *httptest.ResponseRecorder {
	return s.do(httptest.NewRequest(http.MethodGet, target, nil))
}

// expect gets the target once for each status, and checks them.
func (s *service) expect(target string, statuses ...int) {
	s.t.Helper()
	for i, want := range statuses {
		if got := s.get(target).Code; got != want {
			s.t.Fatalf("call %d of %s: status %d, want %d", i+1, target, got, want)
		}
	}
}

// one returns a file of one rule, named api, that has these fields too.
func one(fields string) string { return "rules:\n  - name: api\n    " + fields + "\n" }
