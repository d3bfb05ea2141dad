package main

import (
	"bytes"
	"encoding/json"
	"io"
	"log/slog"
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
	log         bytes.Buffer
}

func start(t *testing.T, redisAddr string) *instance {
	gin.SetMode(gin.TestMode)
	s := &instance{t: t, rulesPath: filepath.Join(t.TempDir(), "limits.yaml"), recommender: newRecommender()}
	s.save(string(sampleRules))
	upstream := httptest.NewServer(s.recommender)
	t.Cleanup(upstream.Close)
	patient := redisstore.Options{Timeout: 2 * time.Second} // so that a busy machine is no outage
	var err error
	if s.service, err = newService(t.Context(), config{s.rulesPath, redisAddr, upstream.URL, "sesame", patient, slog.New(slog.NewTextHandler(&s.log, nil))}); err != nil {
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
	if !strings.HasPrefix(body, "{") {
		r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	}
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
		body := send(on, http.MethodGet, path, "demo-pro", "").Body.String()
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
	s.reset(`{"limiter": "requests", "key": "acme"}`)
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
	b.reset(`{"limiter": "requests", "key": "acme"}`)
	a.expect("/v1/search", "demo-free", 200, 200, 200, 200, 200, 429)

	server.Kill()
	a.expect("/v1/search", "demo-pro", 200)
	a.shows(a.ops, "/metrics", `sluice_limiter_store_up{limiter="requests"} 0`)
	a.shows(a.ops, "/admin/api/status", `"store":"down"`)
	if w := send(a.ops, http.MethodPost, "/admin/api/reset", "", `{"limiter": "requests", "key": "acme"}`); w.Code != http.StatusServiceUnavailable {
		t.Errorf("a reset during the outage: %d %s", w.Code, w.Body)
	}
}

// post checks the status, and that the body has the text.
func (s *instance) post(to http.Handler, path, form string, status int, text string) {
	s.t.Helper()
	if w := send(to, http.MethodPost, path, "demo-free", form); w.Code != status || !strings.Contains(w.Body.String(), text) {
		s.t.Fatalf("%s with %s: got %d %s, want %d and %s", path, form, w.Code, w.Body, status, text)
	}
}

func TestACustomersMonth(t *testing.T) {
	server := redistest.Must(t, redistest.Start)
	a, b := start(t, server.Addr), start(t, server.Addr)
	a.post(a.api, "/v1/answer?tokens=75", "", 200, "data: sluice")
	b.post(b.api, "/v1/answer?tokens=75", "", 200, "data: sluice")
	a.post(a.api, "/v1/answer", "", 429, `["tokens"]`)
	if usage := send(a.api, http.MethodGet, "/v1/usage", "demo-free", "").Body.String(); !strings.Contains(usage, `"overage":50`) {
		t.Errorf("the usage is %s", usage)
	}
	if logs := a.log.String() + b.log.String(); strings.Count(logs, "msg=warning") != 1 {
		t.Errorf("want one warning in:\n%s", logs)
	}
	a.post(a.ops, "/customers/acme", "used=-50&quota=500", 200, `"used":100`)
	a.post(a.api, "/v1/answer", "", 200, "data: sluice")
}

func TestAStreamThatIsCutShortCostsWhatWasSent(t *testing.T) {
	s := start(t, "")
	server := httptest.NewServer(s.api)
	req, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, server.URL+"/v1/answer?tokens=1000", nil)
	req.Header.Set("X-Api-Key", "demo-pro")
	resp, err := server.Client().Do(req)
	if err != nil {
		t.Fatal(err)
	}
	_, _ = io.CopyN(io.Discard, resp.Body, 500)
	resp.Body.Close()
	server.Close() // waits for the handler
	var usage struct{ Used int }
	if err := json.Unmarshal(send(s.api, http.MethodGet, "/v1/usage", "demo-pro", "").Body.Bytes(), &usage); err != nil || usage.Used < 35 || usage.Used == 1000 {
		t.Errorf("%d tokens were charged, error %v", usage.Used, err)
	}
}

func TestALockout(t *testing.T) {
	s := start(t, "")
	s.post(s.api, "/login", "name=acme&password=anvil", 200, "demo-free")
	for _, left := range []string{"2", "1", "0"} {
		s.post(s.api, "/login", "name=acme&password=guess", 401, `"attempts_left":`+left)
	}
	if w := send(s.api, http.MethodPost, "/login", "", "name=acme&password=anvil"); w.Header().Get("Retry-After") != "300" {
		t.Errorf("got %d with %v", w.Code, w.Header())
	}
	s.reset(`{"limiter": "login", "address": "192.0.2.1"}`)
	s.post(s.api, "/login", "name=acme&password=anvil", 200, "demo-free")
}
