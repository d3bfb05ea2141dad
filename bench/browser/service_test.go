package browser

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gin-gonic/gin"

	"github.com/sluice/sluice/breaker"
	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/ginlimit"
	"github.com/sluice/sluice/ops"
	"github.com/sluice/sluice/ops/admin"
	"github.com/sluice/sluice/ops/rules"
)

const limits = `rules:
  - name: api
    match: {routes: /items}
    key: header:X-Account
    plan: header:X-Plan
    limit: fixed 3/day, concurrent 4
    plans: {pro: "fixed 100000/day", internal: unlimited}
  - {name: exports, match: {methods: POST, routes: /exports/:id}, shares: api, cost: 2}
  - {name: login, match: {routes: /login}, key: header:X-Account, limit: sliding 2/15m ban 1h}
  - {name: per-address, match: {routes: /items}, limit: 1000/day, shadow: true}
  - {name: recommendations-off, match: {routes: /recommendations}, limit: blocked}
`

// A service is a Gin application with the admin page at /ops/sluice. Its /reports need one of four connections
// to a database.
type service struct {
	t         *testing.T
	app       *gin.Engine
	server    *httptest.Server
	url       string
	path      string
	set       *rules.Set
	client    *http.Client
	queryTime atomic.Int64
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func startService(t *testing.T, store core.Store) *service {
	gin.SetMode(gin.TestMode)
	s := &service{t: t, app: gin.New(), path: filepath.Join(t.TempDir(), "limits.yaml")}
	s.write(limits)
	refusals := new(admin.Refusals)
	s.set = must(rules.Load(s.path, rules.Options{Store: store, Observe: refusals.Observe, OnReload: func(error) {}}))
	transport := must(breaker.NewTransport(nil, breaker.Config{OpenFor: time.Hour}))
	s.client = &http.Client{Transport: transport}
	shedder := core.MustNewShedder(core.ShedderConfig{Name: "api", Observe: refusals.Observe})
	s.app.Any("/ops/sluice", gin.WrapH(admin.MustNew(admin.Config{
		Parts: ops.Parts{
			Rules: []*rules.Set{s.set}, Shedders: []*core.Shedder{shedder},
			Transports: map[string]*breaker.Transport{"partners": transport},
		},
		Authorize: admin.BasicAuth("ops", "sesame"),
		Refusals:  refusals,
	})))

	s.app.Use(ginlimit.From(s.set), ginlimit.ShedWith(ginlimit.ShedRule{Shedder: shedder}))
	s.app.GET("/items", func(*gin.Context) {})
	s.app.GET("/login", func(*gin.Context) {})
	connections := make(chan struct{}, 4)
	s.app.GET("/reports", func(c *gin.Context) {
		select {
		case connections <- struct{}{}:
			time.Sleep(time.Duration(s.queryTime.Load()))
			<-connections
		case <-c.Request.Context().Done():
			c.Status(http.StatusGatewayTimeout)
		}
	})
	s.server = serve(t, s.app.ServeHTTP)
	s.url = s.server.URL + "/ops/sluice"
	return s
}

func serve(t *testing.T, h http.HandlerFunc) *httptest.Server {
	server := httptest.NewServer(h)
	t.Cleanup(server.Close)
	return server
}

func (s *service) write(text string) {
	if err := os.WriteFile(s.path, []byte(text), 0o600); err != nil {
		s.t.Fatal(err)
	}
}

// expect sends n requests, and checks the last one's status.
func (s *service) expect(path, account, plan string, n, status int) {
	s.t.Helper()
	var w *httptest.ResponseRecorder
	for range n {
		r := httptest.NewRequest(http.MethodGet, path, nil)
		r.Header.Set("X-Account", account)
		r.Header.Set("X-Plan", plan)
		w = httptest.NewRecorder()
		s.app.ServeHTTP(w, r)
	}
	if w.Code != status {
		s.t.Fatalf("%s: status %d, want %d", account, w.Code, status)
	}
}

// load asks for 100 reports a second over sockets, from clients that give up after two seconds, until it is stopped.
func (s *service) load() (stop func()) {
	ctx, cancel := context.WithTimeout(s.t.Context(), 4*time.Minute)
	client := &http.Client{Timeout: 2 * time.Second, Transport: &http.Transport{MaxIdleConnsPerHost: 200}}
	var wg sync.WaitGroup
	wg.Go(func() {
		for tick := time.Tick(10 * time.Millisecond); ctx.Err() == nil; <-tick {
			wg.Go(func() {
				if resp, err := client.Get(s.server.URL + "/reports"); err == nil {
					resp.Body.Close()
				}
			})
		}
	})
	stop = func() {
		cancel()
		wg.Wait()
		client.CloseIdleConnections()
	}
	s.t.Cleanup(stop)
	return stop
}

func (s *service) fused(url string) bool {
	resp, err := s.client.Get(url)
	if err == nil {
		resp.Body.Close()
	}
	return errors.Is(err, breaker.ErrOpen)
}
