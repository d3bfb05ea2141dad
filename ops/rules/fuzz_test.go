package rules_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/sluice/sluice/httplimit"
	"github.com/sluice/sluice/ops/rules"
)

// FuzzLoad checks that any file either loads and serves, or is refused with a line.
func FuzzLoad(f *testing.F) {
	everyField, err := os.ReadFile("testdata/every-field.yaml")
	if err != nil {
		f.Fatal(err)
	}
	f.Add(string(everyField), "/v1/export")
	f.Add("rules: [&a {name: a, limit: blocked, match: {routes: /a/*/b}}, {<<: *a, name: b}]", "/a/%2F/b")
	f.Add(`{"rules": [{"name": "a", "limit": "1\/s", "match": {"routes": ["\/a\/<id>", "/[...b]"], "methods": "PURGE"}}]}`, "/a/1")
	f.Add(one("limit: {requests: 1, per: 1m}\n    match: {routes: '^/(a|b)/[0-9]+$', methods: PSOT}"), "/")
	located := regexp.MustCompile(`limits\.yaml: (line \d+: |the file is empty)`)
	path := filepath.Join(f.TempDir(), "limits.yaml")
	f.Fuzz(func(t *testing.T, text, target string) {
		set, err := rules.Load(write(t, path, text), rules.Options{MaxWait: time.Millisecond})
		if err != nil {
			if !located.MatchString(err.Error()) {
				t.Fatalf("no line in %q", err)
			}
			return
		}
		r, err := http.NewRequest(http.MethodGet, target, nil)
		if err != nil {
			return
		}
		w := httptest.NewRecorder()
		if httplimit.From(set)(http.NotFoundHandler()).ServeHTTP(w, r); w.Body.Len() == 0 {
			t.Fatalf("status %d with no body", w.Code)
		}
	})
}
