package admin_test

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/gin-gonic/gin"
	echov4 "github.com/labstack/echo/v4"
	echov5 "github.com/labstack/echo/v5"

	"github.com/sluice/sluice/ops/admin"
)

// resets are the two ways to reset the key acme.
var resets = map[string]string{"/admin/api/reset": `{"limiter": "api", "key": "acme"}`, "/admin/": "do=reset&limiter=api&key=acme"}

func TestAuthorizeIsRequired(t *testing.T) {
	if _, err := admin.New(admin.Config{}); err == nil || !strings.Contains(err.Error(), "Config.Authorize is nil") {
		t.Errorf("got %v", err)
	}
}

func TestStrangersSeeAndChangeNothing(t *testing.T) {
	run(t, file, func(t *testing.T, r *rig) {
		r.Expect("acme", 200, 200)
		for _, test := range []struct {
			authorize   func(*http.Request) error
			credentials string
			status      int
		}{
			{admin.BasicAuth("ops", "sesame"), "", 401},
			{admin.BasicAuth("ops", "sesame"), "Basic b3BzOndyb25n", 401}, // ops:wrong
			{admin.BasicAuth("ops", ""), "Basic b3BzOg==", 401},           // ops:
			{admin.BasicAuth("", ""), "", 401},
			{func(*http.Request) error { return errors.New("acme is not in the group") }, "", 403},
		} {
			r.handler = admin.MustNew(admin.Config{Parts: r.Parts, Authorize: test.authorize})
			for path, body := range resets {
				for _, method := range []string{http.MethodGet, http.MethodPost} {
					w := r.send(method, path, body, "Authorization", test.credentials)
					asks := w.Header().Get("WWW-Authenticate") != ""
					if w.Code != test.status || asks != (test.status == 401) || strings.Contains(w.Body.String(), "acme") {
						t.Errorf("%s %s with %q: %d %v %s", method, path, test.credentials, w.Code, w.Header(), w.Body)
					}
				}
			}
		}
		r.Expect("acme", 429)
	})
}

func TestOnlyASameSitePostChangesAnything(t *testing.T) {
	run(t, file, func(t *testing.T, r *rig) {
		for path, body := range resets {
			r.Expect("acme", 200, 200)
			for _, header := range [][]string{{"Sec-Fetch-Site", "cross-site"}, {"Sec-Fetch-Site", "same-site"}, {"Origin", "https://other.test"}} {
				if w := r.send(http.MethodPost, path, body, header...); w.Code != http.StatusForbidden {
					t.Errorf("%s with %v: status %d", path, header, w.Code)
				}
			}
			r.send(http.MethodGet, path+"?"+resets["/admin/"], body)
			r.Expect("acme", 429)
			if w := r.send(http.MethodPost, path, body, "Sec-Fetch-Site", "same-origin"); w.Code >= http.StatusBadRequest {
				t.Errorf("%s from the page: status %d", path, w.Code)
			}
		}
		r.Expect("acme", 200)
	})
}

func TestNamesAndKeysStayText(t *testing.T) {
	const markup = `"'><img src=x onerror=alert(1)>`
	quoted := "'" + strings.ReplaceAll(markup, "'", "''") + "'"
	run(t, "rules: {name: "+quoted+", key: header:X-Key, limit: 1/hour, plan: header:X-Key, plans: {"+quoted+": 1/hour}}", func(t *testing.T, r *rig) {
		r.Expect(markup, 200, 429)
		if r.Reload("rules: "+quoted) == nil {
			t.Fatal("text loaded as a rule")
		}
		w := r.submit(url.Values{"do": {"lookup"}, "q": {markup + " "}})
		if page := w.Body.String(); strings.Contains(page, "<img") || !strings.Contains(page, "&lt;img") || !strings.Contains(page, "</b> of 1 used") || !strings.HasSuffix(strings.TrimSpace(page), "</html>") {
			t.Errorf("status %d:\n%s", w.Code, page)
		}
	})
}

func TestMountsUnderAnyPrefix(t *testing.T) {
	run(t, file, func(t *testing.T, r *rig) {
		const prefix = "/api/internal/sluice"
		gin.SetMode(gin.TestMode)
		g, e4, e5, mux := gin.New(), echov4.New(), echov5.New(), http.NewServeMux()
		g.Any(prefix+"/*path", gin.WrapH(r.handler))
		e4.Any(prefix+"/*", echov4.WrapHandler(r.handler))
		e5.Any(prefix+"/*", echov5.WrapHandler(r.handler))
		mux.Handle(prefix+"/", r.handler)
		for _, router := range []http.Handler{g, e4, e5, mux, http.StripPrefix(prefix, r.handler), http.StripPrefix(prefix+"/", r.handler)} {
			r.handler = router
			r.Expect("acme", 200, 200, 429)
			r.expectJSON(r.send(http.MethodPost, prefix+"/api/reset", resets["/admin/api/reset"]), []string{"limits/0/remaining=2"})
			expectPage(t, r.send(http.MethodGet, prefix+"/", ""))
		}
	})
}

func expectPage(t *testing.T, w *httptest.ResponseRecorder) {
	t.Helper()
	if w.Code != http.StatusOK || !strings.Contains(w.Body.String(), "</html>") {
		t.Errorf("status %d: %s", w.Code, w.Body)
	}
}
