package webtest

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/sluice/sluice"
	"github.com/sluice/sluice/core"
)

// The suite is written once, with the framework's context as an `any`. A kit is one middleware
// package's exported names in those terms, and a way to build an application on its framework.

type (
	keyFunc    = func(any) string
	skipFunc   = func(any) bool
	rule       = sluice.Rule[any, func(http.ResponseWriter, error)]
	middleware any // of the framework's own type
)

// A handler is a route's handler. An error is left for the framework's error handling, which answers 401.
type handler func(c any, w http.ResponseWriter, r *http.Request) error

type kit struct {
	name string
	// app serves the handler at /, /u/{id} and /v1/items, behind the middleware. Ahead of that, it
	// stores the values as authentication would.
	app func(h handler, values map[string]any, mw ...middleware) http.Handler

	PerIP        func(core.Limit, ...string) middleware
	New          func(...rule) middleware
	Check        func(c any, w http.ResponseWriter, r rule, key string) (release func(), err error)
	IP           func(...string) keyFunc
	IPFrom       func(string, ...string) keyFunc
	Header       func(string) keyFunc
	Value        func(string) keyFunc
	Const        func(string) keyFunc
	Join         func(...keyFunc) keyFunc
	BasicUser    keyFunc
	Route        keyFunc
	When, Unless func(keyFunc, ...string) skipFunc
	InRanges     func([]string, ...string) skipFunc
	Preflight    skipFunc
	FailuresOnly func(any, int) int
}

// each runs a test on every framework, in virtual time.
func each(t *testing.T, test func(t *testing.T, k kit)) {
	t.Helper()
	eachLive(t, func(t *testing.T, k kit) { synctest.Test(t, func(t *testing.T) { test(t, k) }) })
}

// eachLive runs a test on every framework, in real time, as real sockets need.
func eachLive(t *testing.T, test func(t *testing.T, k kit)) {
	t.Helper()
	for _, k := range kits {
		t.Run(k.name, func(t *testing.T) { test(t, k) })
	}
}

func ok(_ any, w http.ResponseWriter, _ *http.Request) error {
	w.WriteHeader(http.StatusOK)
	return nil
}

// serve returns an application that answers 200 behind the rules.
func (k kit) serve(rules ...rule) http.Handler { return k.app(ok, nil, k.New(rules...)) }

func limiter(limits ...core.Limit) *core.Limiter {
	return core.MustNew(core.Config{Name: "api", Policy: limits})
}

// A call is a request to make. The zero call is GET / from a public address.
type call struct {
	method, path, peer string
	header             []string // names and values
}

func from(peer string, header ...string) call { return call{peer: peer, header: header} }
func with(header ...string) call              { return call{header: header} }

func (c call) request() *http.Request {
	r := httptest.NewRequest(c.method, "/"+c.path, nil)
	if c.peer != "" {
		r.RemoteAddr = c.peer
	}
	if c.peer == "none" {
		r.RemoteAddr = ""
	}
	for pair := range slices.Chunk(c.header, 2) {
		r.Header.Add(pair[0], pair[1])
	}
	return r
}

func (c call) to(app http.Handler) *httptest.ResponseRecorder { return record(app, c.request()) }

func record(app http.Handler, r *http.Request) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	app.ServeHTTP(w, r)
	return w
}

// expect makes the call once for each status, and checks them.
func expect(t *testing.T, app http.Handler, c call, statuses ...int) {
	t.Helper()
	for i, want := range statuses {
		if got := c.to(app).Code; got != want {
			t.Fatalf("call %d of %.200v: status %d, want %d", i+1, c, got, want)
		}
	}
}

// expectHeaders checks names and values; a value of "" means that the header is absent.
func expectHeaders(t *testing.T, w *httptest.ResponseRecorder, header ...string) {
	t.Helper()
	for pair := range slices.Chunk(header, 2) {
		if got := w.Result().Header.Values(pair[0]); len(got) > 1 || w.Result().Header.Get(pair[0]) != pair[1] {
			t.Errorf("%s is %q, want %q", pair[0], got, pair[1])
		}
	}
}
