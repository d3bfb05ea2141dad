package browser

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/gin-gonic/gin"
	"github.com/go-rod/rod/lib/input"

	"github.com/sluice/sluice/breaker"
	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/ginlimit"
	"github.com/sluice/sluice/ops"
	"github.com/sluice/sluice/ops/admin"
	"github.com/sluice/sluice/ops/rules"
)

const (
	limits = `rules:
  - name: api
    key: header:X-Account
    plan: header:X-Plan
    limit: fixed 3/day, concurrent 4
    plans: {pro: "100/s burst 200, fixed 100000/day", internal: unlimited}
  - {name: per-address, limit: 1000/day, shadow: true}
  - {name: recommendations-off, match: {routes: /recommendations}, limit: blocked}
`
	markup = `"><img src=x onerror=alert(1)>`
)

// A service is a Gin application with the admin page at /ops/sluice.
type service struct {
	t      *testing.T
	app    *gin.Engine
	url    string
	path   string
	set    *rules.Set
	client *http.Client
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func startService(t *testing.T) *service {
	gin.SetMode(gin.TestMode)
	s := &service{t: t, app: gin.New(), path: filepath.Join(t.TempDir(), "limits.yaml")}
	s.write(limits)
	refusals := new(admin.Refusals)
	s.set = must(rules.Load(s.path, rules.Options{Observe: refusals.Observe, OnReload: func(error) {}}))
	transport := must(breaker.NewTransport(nil, breaker.Config{OpenFor: time.Hour}))
	s.client = &http.Client{Transport: transport}
	shedder := core.MustNewShedder(core.ShedderConfig{Name: "api"})
	page := gin.WrapH(admin.MustNew(admin.Config{
		Parts: ops.Parts{
			Rules: []*rules.Set{s.set}, Shedders: []*core.Shedder{shedder},
			Transports: map[string]*breaker.Transport{"partners": transport},
		},
		Authorize: admin.BasicAuth("ops", "sesame"),
		Refusals:  refusals,
	}))
	s.app.Any("/ops/sluice", page)
	s.app.GET("/items", ginlimit.From(s.set), ginlimit.ShedWith(ginlimit.ShedRule{Shedder: shedder}), func(*gin.Context) {})
	s.url = serve(t, s.app.ServeHTTP) + "/ops/sluice"
	return s
}

func serve(t *testing.T, h http.HandlerFunc) (url string) {
	server := httptest.NewServer(h)
	t.Cleanup(server.Close)
	return server.URL
}

func (s *service) write(text string) {
	if err := os.WriteFile(s.path, []byte(text), 0o600); err != nil {
		s.t.Fatal(err)
	}
}

// expect sends n requests, and checks the last one's status.
func (s *service) expect(account, plan string, n, status int) {
	s.t.Helper()
	var w *httptest.ResponseRecorder
	for range n {
		r := httptest.NewRequest(http.MethodGet, "/items", nil)
		r.Header.Set("X-Account", account)
		r.Header.Set("X-Plan", plan)
		w = httptest.NewRecorder()
		s.app.ServeHTTP(w, r)
	}
	if w.Code != status {
		s.t.Fatalf("%s: status %d, want %d", account, w.Code, status)
	}
}

func (s *service) fused(url string) bool {
	resp, err := s.client.Get(url)
	if err == nil {
		resp.Body.Close()
	}
	return errors.Is(err, breaker.ErrOpen)
}

func TestAdminPage(t *testing.T) {
	s := startService(t)
	s.expect("acme", "", 8, 429)
	s.expect(markup, "", 4, 429)
	s.expect("batch", "internal", 1234, 200)
	failing := serve(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) })
	healthy := serve(t, func(http.ResponseWriter, *http.Request) {})
	for range 6 {
		s.fused(failing)
	}

	p := tab{startChromium(t).MustPage(), t}
	p.MustSetViewport(1200, 800, 1, false)
	p.MustNavigate(strings.Replace(s.url, "//", "//ops:sesame@", 1)).MustWaitLoad()
	p.MustNavigate(s.url).MustWaitLoad() // the browser now has the password

	t.Log("the page shows every part, styled, with keys as text")
	p.expect("#limiters", "fixed 3/day, concurrent 4", "1000/day shadow", "1,240")
	p.expect("#refusals", "acme", markup, "192.0.2.1", "in shadow")
	p.expect("#shedders", "none needed")
	p.expect(".circuits tr:nth-child(2)", failing, "open")
	if left, err := time.ParseDuration(p.MustElement(".circuits td:nth-child(3)").MustText()); err != nil || left <= 0 || left > time.Hour {
		t.Errorf("the time left is %v, %v", left, err)
	}
	if radius := p.MustEval(`() => getComputedStyle(document.querySelector("section")).borderRadius`).Str(); radius == "0px" {
		t.Error("the content security policy has blocked the style")
	}
	if loaded := p.MustEval(`() => document.images.length + performance.getEntriesByType("resource").length`).Int(); loaded != 0 {
		t.Errorf("the page has %d images or other resources", loaded)
	}

	t.Log("look a key up and reset it")
	p.fill("[name=typed_key]", "acme")
	p.press("#client", "Look up")
	p.expect("#standing", "0 of 3", "over the limit")
	p.screenshot("admin")
	p.press("#standing", "Reset usage")
	p.expect("#standing", "3 of 3")
	s.expect("acme", "", 4, 429)

	t.Log("reset an awkward key from the list")
	p.press("#refusals tr:nth-child(3)", "Look up")
	p.expect("#standing", markup, "0 of 3")
	p.press("#standing", "Reset usage")
	s.expect(markup, "", 1, 200)

	t.Log("force circuits")
	p.press(".circuits table", "Force closed")
	if p.expect(".circuits table", "forced closed"); s.fused(failing) {
		t.Error("the circuit is still open")
	}
	p.press(".circuits table", "Release")
	p.fill(".circuits .fields input", healthy)
	p.Keyboard.MustType(input.Enter)
	if s.fused(healthy) {
		t.Error("Enter alone has cut an upstream off")
	}
	p.press(".circuits .fields", "Force open")
	if p.expect(".circuits tr:nth-child(2)", healthy, "forced open"); !s.fused(healthy) {
		t.Error("the circuit is not open")
	}

	t.Log("a failed reload is shown, on a phone too")
	s.write(limits + "  - {name: search, limt: 1/s}\n")
	if s.set.Reload() == nil {
		t.Fatal("an unknown field loaded")
	}
	p.MustSetViewport(390, 800, 1, true)
	p.MustNavigate(s.url).MustWaitLoad()
	p.expect("[role=alert]", "line 9", `unknown field "limt"`)
	if width := p.MustEval(`() => document.documentElement.scrollWidth`).Int(); width > 390 {
		t.Errorf("the page is %d pixels wide on a screen of 390", width)
	}
	p.screenshot("admin-phone")

	t.Log("another origin's form changes nothing, though the browser has the password")
	p.MustNavigate(serve(t, func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `<!doctype html><form method=post action=%q><input name=limiter value=api><input name=key value=acme>
			<button name=do value=reset>Win a prize</button></form>`, s.url)
	})).MustWaitLoad()
	p.press("form", "Win a prize")
	p.expect("body", "cross-origin")
	s.expect("acme", "", 1, 429)
}
