package admin_test

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/sluice/sluice/ops/admin"
	"github.com/sluice/sluice/ops/internal/opstest"
	"github.com/sluice/sluice/ops/rules"
)

const file = `rules:
  name: api
  key: header:X-Key
  plan: header:X-Plan
  limit: 2/hour
  plans: {pro: 10/hour, internal: unlimited}`

func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(slog.DiscardHandler))
	m.Run()
}

// A rig is a service and its admin handler.
type rig struct {
	*opstest.Service
	t       *testing.T
	handler http.Handler
}

func newRig(t *testing.T, file string, opts rules.Options) *rig {
	refusals := new(admin.Refusals)
	opts.Observe = refusals.Observe
	s := opstest.New(t, file, opts)
	return &rig{s, t, admin.MustNew(admin.Config{Parts: s.Parts, Authorize: admin.BasicAuth("ops", "sesame"), Refusals: refusals})}
}

// run runs a test in virtual time.
func run(t *testing.T, file string, test func(t *testing.T, r *rig)) {
	synctest.Test(t, func(t *testing.T) { test(t, newRig(t, file, rules.Options{})) })
}

// send sends an authorized request, with more headers as names and values.
func (r *rig) send(method, path, body string, header ...string) *httptest.ResponseRecorder {
	w, req := httptest.NewRecorder(), httptest.NewRequest(method, path, strings.NewReader(body))
	req.SetBasicAuth("ops", "sesame")
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded") // as curl -d sends with JSON too
	for pair := range slices.Chunk(header, 2) {
		req.Header.Set(pair[0], pair[1])
	}
	r.handler.ServeHTTP(w, req)
	return w
}

func (r *rig) post(endpoint, body string, want ...string) {
	r.t.Helper()
	r.expectJSON(r.send(http.MethodPost, "/admin/api/"+endpoint, body), want)
}

func (r *rig) status(want ...string) {
	r.t.Helper()
	r.expectJSON(r.send(http.MethodGet, "/admin/api/status", ""), want)
}

// expectJSON checks claims such as "limiters/0/name=api".
func (r *rig) expectJSON(w *httptest.ResponseRecorder, claims []string) {
	r.t.Helper()
	var body any
	if err := json.Unmarshal(w.Body.Bytes(), &body); err != nil || w.Code != http.StatusOK {
		r.t.Fatalf("status %d, %v: %s", w.Code, err, w.Body)
	}
	for _, claim := range claims {
		path, want, _ := strings.Cut(claim, "=")
		value := body
		for step := range strings.SplitSeq(path, "/") {
			switch parent := value.(type) {
			case map[string]any:
				value = parent[step]
			case []any:
				if i, _ := strconv.Atoi(step); i < len(parent) {
					value = parent[i]
				} else {
					value = nil
				}
			}
		}
		if fmt.Sprint(value) != want {
			r.t.Errorf("%s is %v, want %s, in %s", path, value, want, w.Body)
		}
	}
}
