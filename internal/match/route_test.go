package match_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/match"
)

// Advice to write /:id for a pattern with fixed text in it would widen the rule to every other path.
func TestNoWideningAdvice(t *testing.T) {
	for _, text := range []string{"/(?i)login", "/[Ll]ogin", "/v[12]", "/[id].json"} {
		if _, err := match.ParseRoute(text); err == nil || strings.Contains(err.Error(), "; write") {
			t.Errorf("%s: got %v, want an error with no guess", text, err)
		}
	}
}

// FuzzParseRoute checks that any list of routes that an error advises is accepted.
func FuzzParseRoute(f *testing.F) {
	for _, text := range []string{`^/a/\d+/(b|c)$`, "/{a,b}/<int:id>/[...rest]", "/a/:id?", `/a\:b/%7C/{$}`} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		_, err := match.ParseRoute(text)
		if err == nil || strings.Contains(text, "write") {
			return
		}
		_, list, _ := strings.Cut(err.Error(), "; write [")
		var advised []string
		if json.Unmarshal([]byte("["+list), &advised) != nil {
			return
		}
		for _, route := range advised {
			if _, err := match.ParseRoute(route); err != nil {
				t.Fatalf("%q is advised for %q: %v", route, text, err)
			}
		}
	})
}
