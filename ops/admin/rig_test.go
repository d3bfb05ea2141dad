package admin_test

import (
	"encoding/json"
	"fmt"
	"html"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/sluice/sluice/core"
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

// submit sends a form as a browser without the script does, and follows the redirect.
func (r *rig) submit(form url.Values) *httptest.ResponseRecorder {
	r.t.Helper()
	w := r.send(http.MethodPost, "/admin/", form.Encode())
	if w.Code != http.StatusSeeOther {
		r.t.Fatalf("status %d: %s", w.Code, textOf(w))
	}
	return r.send(http.MethodGet, "/admin/"+w.Header().Get("Location"), "")
}

var markupAndCode = regexp.MustCompile(`(?s)<style>.*</style>|<script>.*</script>|<[^>]*>`)

func textOf(w *httptest.ResponseRecorder) string {
	return strings.Join(strings.Fields(html.UnescapeString(markupAndCode.ReplaceAllString(w.Body.String(), " "))), " ")
}

// expectText checks that the text has each claim, and none of those that start with "!".
func (r *rig) expectText(text string, claims ...string) {
	r.t.Helper()
	for _, claim := range claims {
		if want, absent := strings.CutPrefix(claim, "!"); strings.Contains(text, want) == absent {
			r.t.Errorf("%q does not hold of: %s", claim, text)
		}
	}
}

func (r *rig) page(claims ...string) {
	r.t.Helper()
	r.expectText(textOf(r.send(http.MethodGet, "/admin/", "")), claims...)
}

// search checks the answer alone, without the rest of the page.
func (r *rig) search(text string, claims ...string) {
	r.t.Helper()
	_, answer, _ := strings.Cut(textOf(r.submit(url.Values{"do": {"lookup"}, "q": {text}})), "Why is this customer refused?")
	answer, _, _ = strings.Cut(answer, "Refused most")
	r.expectText(answer, claims...)
}

// charge makes n requests of a limiter in the file, whether or not they pass.
func (r *rig) charge(limiter string, req core.Request, n int) {
	for range n {
		if permit, err := r.Parts.Rules[0].Limiter(limiter).Acquire(r.t.Context(), req); err == nil {
			permit.Release()
		}
	}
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
