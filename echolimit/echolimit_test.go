package echolimit_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/labstack/echo/v4"
	"github.com/labstack/echo/v4/middleware"

	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/echolimit"
)

// What all four middleware packages have in common is tested in internal/testkit/webtest.

var _ = echolimit.Rule{Skip: middleware.Skipper(middleware.DefaultSkipper)}

func hello(c echo.Context) error { return c.String(http.StatusOK, "hello") }

func get(e *echo.Echo, path string) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	e.ServeHTTP(w, httptest.NewRequest(http.MethodGet, path, nil))
	return w
}

func ExamplePerIP() {
	e := echo.New()
	api := e.Group("/api", echolimit.PerIP(core.PerMinute(1)))
	api.GET("/items", hello)
	e.GET("/health", hello)

	fmt.Println(get(e, "/api/items").Code, get(e, "/api/items").Code, get(e, "/health").Code)
	// Output: 200 429 200
}

func TestOwnErrorHandlerWritesTheRefusal(t *testing.T) {
	e := echo.New()
	e.HTTPErrorHandler = func(err error, c echo.Context) {
		if httpErr, ok := errors.AsType[*echo.HTTPError](err); ok && errors.Is(err, core.ErrLimited) {
			_ = c.String(httpErr.Code, httpErr.Message.(string))
		}
	}
	e.GET("/", hello, echolimit.PerIP(core.Blocked()))
	if w := get(e, "/"); w.Code != 429 || w.Body.String() != "Too Many Requests" || w.Header().Get("Content-Type") != echo.MIMETextPlainCharsetUTF8 {
		t.Errorf("got %d %q, %v", w.Code, w.Body, w.Header())
	}
}
