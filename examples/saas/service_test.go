package main

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/gin-gonic/gin"

	"github.com/sluice/sluice/core/redisstore"
	"github.com/sluice/sluice/internal/testkit/redistest"
)

type instance struct {
	*service
	t           *testing.T
	rulesPath   string
	recommender http.Handler
}

func start(t *testing.T, redisAddr string) *instance {
	gin.SetMode(gin.TestMode)
	s := &instance{t: t, rulesPath: filepath.Join(t.TempDir(), "limits.yaml"), recommender: newRecommender()}
	s.save(string(sampleRules))
	upstream := httptest.NewServer(s.recommender)
	t.Cleanup(upstream.Close)
	patient := redisstore.Options{Timeout: 2 * time.Second} // so that a busy machine is no outage
	var err error
	if s.service, err = newService(t.Context(), config{s.rulesPath, redisAddr, upstream.URL, "sesame", patient}); err != nil {
		t.Fatal(err)
	}
	return s
}

func (s *instance) save(rules string) {
	if err := os.WriteFile(s.rulesPath, []byte(rules), 0o600); err != nil {
		s.t.Fatal(err)
	}
}

func send(to http.Handler, method, path, apiKey, body string) *httptest.ResponseRecorder {
	w, r := httptest.NewRecorder(), httptest.NewRequest(method, path, strings.NewReader(body))
	r.Header.Set("X-Api-Key", apiKey)
	r.SetBasicAuth("ops", "sesame")
	to.ServeHTTP(w, r)
	return w
}

func (s *instance) expect(path, apiKey string, statuses ...int) {
	s.t.Helper()
	for i, want := range statuses {
		if got := send(s.api, http.MethodGet, path, apiKey, "").Code; got != want {
			s.t.Fatalf("call %d of %s with %s: status %d, want %d", i+1, path, apiKey, got, want)
		}
	}
}

// shows waits until the path has the text.
func (s *instance) shows(on http.Handler, path, text string) {
	s.t.Helper()
	for deadline := time.Now().Add(20 * time.Second); ; time.Sleep(50 * time.Millisecond) {
		body := send(on, http.MethodGet, path, "demo-internal", "").Body.String()
		if strings.Contains(body, text) {
			return
		}
		if time.Now().After(deadline) {
			s.t.Fatalf("no %s in %s:\n%s", text, path, body)
		}
	}
}

func (s *instance) reset(body string) {
	s.t.Helper()
	if w := send(s.ops, http.MethodPost, "/admin/api/reset", "", body); w.Code != http.StatusOK {
		s.t.Fatal(w.Code, w.Body)
	}
}

func TestAnOperatorsDay(t *testing.T) {
	s := start(t, "")
	s.expect("/v1/search", "guess", 401, 401, 401, 401, 401, 429)
	s.expect("/v1/search", "demo-free", 200, 200, 200, 200, 200, 429)
	s.reset(`{"limiter": "api", "key": "acme"}`)
	s.expect("/v1/search", "demo-free", 200)

	s.expect("/v1/search", "demo-pro", 200, 200, 200, 200)
	s.shows(s.ops, "/admin/api/status", `"limiter":"search","key":"globex","shadow":true`)

	s.shows(s.api, "/v1/recommendations", "magnet")
	send(s.recommender, http.MethodPut, "/outage", "", "")
	s.expect("/v1/recommendations", "demo-pro", 200, 200, 200, 200, 200)
	s.shows(s.ops, "/metrics", `sluice_transport_circuits{state="open",transport="recommender"} 1`)

	s.save(strings.NewReplacer("shadow: true", "", "limit: unlimited", "limit: blocked").Replace(string(sampleRules)))
	s.shows(s.api, "/v1/recommendations", "recommendations are off")
	s.expect("/v1/search", "demo-pro", 200, 200, 200, 429)
}

func TestInstancesShareLimitsAndResetsThroughRedis(t *testing.T) {
	server := redistest.Must(t, redistest.Start)
	a, b := start(t, server.Addr), start(t, server.Addr)
	a.expect("/v1/search", "demo-free", 200, 200, 200)
	b.expect("/v1/search", "demo-free", 200, 200, 429)
	b.reset(`{"limiter": "api", "key": "acme"}`)
	a.expect("/v1/search", "demo-free", 200, 200, 200, 200, 200, 429)

	server.Kill()
	a.expect("/v1/search", "demo-pro", 200)
	a.shows(a.ops, "/metrics", `sluice_limiter_store_up{limiter="api"} 0`)
	a.shows(a.ops, "/admin/api/status", `"store":"down"`)
	if w := send(a.ops, http.MethodPost, "/admin/api/reset", "", `{"limiter": "api", "key": "acme"}`); w.Code != http.StatusServiceUnavailable {
		t.Errorf("a reset during the outage: %d %s", w.Code, w.Body)
	}
}
