package httplimit_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
	"testing/iotest"

	"github.com/julienschmidt/httprouter"

	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/httplimit"
)

// What all four middleware packages have in common is tested in internal/testkit/webtest.

var hello = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "hello") })

func statuses(h http.Handler, paths ...string) (codes []int) {
	for _, path := range paths {
		w := httptest.NewRecorder()
		h.ServeHTTP(w, httptest.NewRequest(http.MethodGet, path, nil))
		codes = append(codes, w.Code)
	}
	return codes
}

func ExamplePerIP() {
	mux := http.NewServeMux()
	mux.Handle("GET /items", hello)
	handler := httplimit.PerIP(core.PerMinute(1))(mux)

	fmt.Println(statuses(handler, "/items", "/items"))
	// Output: [200 429]
}

// Other middleware stands between the limit and the ServeMux, so the route is looked up first.
func ExampleRoutes() {
	mux := http.NewServeMux()
	mux.Handle("GET /users/{id}", hello)
	mux.Handle("GET /items", hello)
	perRoute := httplimit.New(httplimit.Rule{
		Limiter: core.MustNew(core.Config{Policy: core.Policy{core.PerMinute(1)}}),
		Key:     httplimit.Route,
	})
	handler := httplimit.Routes(mux)(perRoute(http.MaxBytesHandler(mux, 1<<20)))

	fmt.Println(statuses(handler, "/users/1", "/users/2", "/items"))
	// Output: [200 429 200]
}

func TestHTTPRouter(t *testing.T) {
	router := httprouter.New()
	router.Handler(http.MethodGet, "/open", hello)
	router.Handler(http.MethodGet, "/users/:id", httplimit.New(httplimit.Rule{
		Limiter: core.MustNew(core.Config{Policy: core.Policy{core.PerHour(1)}}),
		Key:     func(r *http.Request) string { return httprouter.ParamsFromContext(r.Context()).ByName("id") },
	})(hello))
	got := statuses(httplimit.PerIP(core.PerHour(4))(router), "/users/1", "/users/1", "/users/2", "/open", "/open")
	if want := []int{200, 429, 200, 200, 429}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestFailedCopyIsNoSuccess(t *testing.T) {
	handler := httplimit.New(httplimit.Rule{
		Limiter: core.MustNew(core.Config{Policy: core.Policy{core.PerHour(1)}}),
		Settle:  httplimit.FailuresOnly,
	})(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if _, err := io.Copy(w, iotest.ErrReader(io.ErrUnexpectedEOF)); err != nil {
			w.WriteHeader(http.StatusBadGateway)
		}
	}))
	if got, want := statuses(handler, "/", "/"), []int{502, 429}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
