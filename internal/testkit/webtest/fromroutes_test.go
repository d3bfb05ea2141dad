package webtest

import (
	"fmt"
	"net/http"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gin-gonic/gin"
	echov4 "github.com/labstack/echo/v4"
	echov5 "github.com/labstack/echo/v5"

	"github.com/sluice/sluice/echolimit"
	"github.com/sluice/sluice/echolimit/echo5"
	"github.com/sluice/sluice/ginlimit"
	"github.com/sluice/sluice/httplimit"
	"github.com/sluice/sluice/ops/rules"
)

// Each router gets these routes, with a handler that answers with the route's name.
var namedRoutes = []struct{ name, rule, gin, mux string }{
	{"plain", "/a/b", "/a/b", "/a/b"},
	{"parameter", "/u/:id", "/u/:id", "/u/{id}"},
	{"inner", "/p/:id/b", "/p/:id/b", "/p/{id}/b"},
	{"subtree", "/f/*", "/f/*rest", "/f/"},
}

// routers returns every router in each way that it can be told to read a path.
func routers(set *rules.Set) map[string]http.Handler {
	lenient, raw, plain := gin.New(), gin.New(), gin.New()
	lenient.RemoveExtraSlash, raw.UseRawPath = true, true
	e4, e5, mux := echov4.New(), echov5.New(), http.NewServeMux()
	for _, route := range namedRoutes {
		h := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Handler", route.name) })
		for _, r := range []*gin.Engine{lenient, raw, plain} {
			r.GET(route.gin, ginlimit.From(set), gin.WrapH(h))
		}
		e4.GET(route.rule, echov4.WrapHandler(h), echolimit.From(set))
		e5.GET(route.rule, echov5.WrapHandler(h), echo5.From(set))
		mux.Handle(route.mux, h)
	}
	return map[string]http.Handler{
		"gin": plain, "gin lenient": lenient, "gin raw": raw, "echo4": e4, "echo5": e5,
		"mux": httplimit.From(set)(mux), "hidden mux": httplimit.From(set)(http.HandlerFunc(mux.ServeHTTP)),
	}
}

// spellings returns every path of a first segment and up to three awkward ones.
func spellings() []string {
	paths := []string{"/a", "/%61", "/u", "/p", "/f", "//a"}
	for level, depth := paths, 0; depth < 3; depth++ {
		var next []string
		for _, path := range level {
			for _, segment := range []string{"b", "%62", "", "..", "%2e%2E", "a", "x%2Fy"} {
				next = append(next, path+"/"+segment)
			}
		}
		paths, level = append(paths, next...), next
	}
	return paths
}

// eachHandlerReached gives the rules that applied whenever some spelling reaches a handler.
func eachHandlerReached(t *testing.T, field string, check func(handler string, applied func(rule string) bool) bool) {
	var file strings.Builder
	file.WriteString("rules:\n")
	for _, route := range namedRoutes {
		fmt.Fprintf(&file, "  - {name: %s, limit: 1000000/s, %s: {routes: %q}}\n", route.name, field, route.rule)
	}
	for name, router := range routers(loadRules(t, filepath.Join(t.TempDir(), "limits.yaml"), file.String())) {
		var reached []string
		for _, path := range spellings() {
			target, err := url.ParseRequestURI(path)
			if err != nil {
				t.Fatal(err)
			}
			header := record(router, &http.Request{Method: http.MethodGet, URL: target, RemoteAddr: "192.0.2.1:1"}).Header()
			handler, policies := header.Get("Handler"), header.Get("RateLimit-Policy")
			if handler == "" {
				continue
			}
			if !slices.Contains(reached, handler) {
				reached = append(reached, handler)
			}
			if !check(handler, func(rule string) bool { return strings.Contains(policies, `"`+rule+`"`) }) {
				t.Errorf("%s: %s reached %s under the rules %s", name, path, handler, policies)
			}
		}
		if len(reached) != len(namedRoutes) {
			t.Errorf("%s: reached only %v", name, reached)
		}
	}
}

func TestFromMatchesEverySpellingThatReachesTheHandler(t *testing.T) {
	eachHandlerReached(t, "match", func(handler string, applied func(string) bool) bool { return applied(handler) })
}

func TestFromExemptsNoSpellingThatReachesAnotherHandler(t *testing.T) {
	eachHandlerReached(t, "except", func(handler string, applied func(string) bool) bool {
		for _, route := range namedRoutes {
			if route.name != handler && !applied(route.name) {
				return false
			}
		}
		return true
	})
}

func TestFromMatchesOneValueOfAParameter(t *testing.T) {
	each(t, func(t *testing.T, k kit) {
		app := k.serveFile(t, "rules: {name: off, limit: blocked, match: {routes: /u/42}}")
		expect(t, app, call{path: "u/42?x=1"}, 429)
		expect(t, app, call{path: "u/%34%32"}, 429)
		expect(t, app, call{path: "u/421"}, 200)
	})
}
