package ginlimit_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"time"

	"github.com/gin-gonic/gin"

	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/ginlimit"
)

func init() { gin.SetMode(gin.TestMode) }

func hello(c *gin.Context) { c.String(http.StatusOK, "hello") }

// get makes a request from 192.0.2.1, with at most one header.
func get(r http.Handler, path string, header ...string) *httptest.ResponseRecorder {
	req, w := httptest.NewRequest(http.MethodGet, path, nil), httptest.NewRecorder()
	if header != nil {
		req.Header.Set(header[0], header[1])
	}
	r.ServeHTTP(w, req)
	return w
}

func ExamplePerIP() {
	r := gin.New()
	r.GET("/", ginlimit.PerIP(core.PerMinute(1)), hello)

	fmt.Println(get(r, "/").Code)
	refused := get(r, "/")
	fmt.Println(refused.Code, "Retry-After:", refused.Header().Get("Retry-After"))
	// Output:
	// 200
	// 429 Retry-After: 60
}

// Name the load balancer's range, and X-Forwarded-For is believed as far as it wrote it.
func ExamplePerIP_behindAProxy() {
	r := gin.New()
	r.GET("/", ginlimit.PerIP(core.PerMinute(1), "192.0.2.0/24"), hello)

	fmt.Println(get(r, "/", "X-Forwarded-For", "203.0.113.1").Code)
	fmt.Println(get(r, "/", "X-Forwarded-For", "203.0.113.2").Code)
	fmt.Println(get(r, "/", "X-Forwarded-For", "198.51.100.9, 203.0.113.2").Code) // a made-up first hop
	// Output:
	// 200
	// 200
	// 429
}

// Each account has a rate and a daily quota, which depend on its plan.
func ExampleNew_plans() {
	auth := func(c *gin.Context) { // stands for a real look-up of the API key
		if c.GetHeader("X-API-Key") != "secret" {
			c.AbortWithStatus(http.StatusUnauthorized)
			return
		}
		c.Set("account", 42)
		c.Set("plan", "pro")
	}
	api := core.MustNew(core.Config{
		Name:   "api",
		Policy: core.Policy{core.PerSecond(10), core.FixedWindow(1000, 24*time.Hour).Aligned(time.UTC)},
		Plans:  core.Plans{"pro": {core.PerSecond(100), core.FixedWindow(100_000, 24*time.Hour).Aligned(time.UTC)}},
	})

	r := gin.New()
	v1 := r.Group("/v1", auth, ginlimit.New(ginlimit.Rule{
		Limiter: api,
		Key:     ginlimit.Value("account"),
		Plan:    ginlimit.Value("plan"),
	}))
	v1.GET("/items", hello)

	fmt.Println(get(r, "/v1/items", "X-API-Key", "secret").Header().Get("RateLimit-Policy"))
	// Output: "api-token-1s";q=100;w=1, "api-fixed-1d-UTC";q=100000;w=86400
}

// Only failed logins count.
func ExampleFailuresOnly() {
	logins := core.MustNew(core.Config{Policy: core.Policy{core.SlidingWindow(2, 15*time.Minute)}})

	r := gin.New()
	r.GET("/login", ginlimit.New(ginlimit.Rule{Limiter: logins, Settle: ginlimit.FailuresOnly}), func(c *gin.Context) {
		if c.GetHeader("Password") != "right" {
			c.Status(http.StatusUnauthorized)
		}
	})

	for _, password := range []string{"right", "right", "right", "wrong", "wrong", "wrong"} {
		fmt.Print(get(r, "/login", "Password", password).Code, " ")
	}
	// Output: 200 200 200 401 401 429
}

// The cost is known only after the response.
func ExampleNew_lateCost() {
	rows := core.MustNew(core.Config{Policy: core.Policy{core.PerHour(1000)}})

	r := gin.New()
	r.GET("/report", ginlimit.New(ginlimit.Rule{
		Limiter: rows,
		Settle:  func(c *gin.Context, _ int) int { return c.GetInt("rows") },
	}), func(c *gin.Context) { c.Set("rows", 600) })

	for range 3 {
		fmt.Print(get(r, "/report").Code, " ")
	}
	// Output: 200 200 429
}

// Each tenant runs one export at a time.
func ExampleNew_concurrentExports() {
	exports := core.MustNew(core.Config{Policy: core.Policy{core.Semaphore(1)}})
	auth := func(c *gin.Context) { c.Set("tenant", "acme") }
	started, finish := make(chan bool), make(chan bool)

	r := gin.New()
	r.GET("/export", auth, ginlimit.New(ginlimit.Rule{Limiter: exports, Key: ginlimit.Value("tenant")}), func(*gin.Context) {
		started <- true
		<-finish
	})

	go get(r, "/export")
	<-started
	fmt.Println(get(r, "/export").Code)
	close(finish)
	// Output: 429
}

// The key is something that only the handler knows.
func ExampleCheck() {
	resets := ginlimit.Rule{Limiter: core.MustNew(core.Config{Policy: core.Policy{core.PerHour(1)}})}

	r := gin.New()
	r.GET("/forgot-password", func(c *gin.Context) {
		permit, err := ginlimit.Check(c, resets, strings.ToLower(strings.TrimSpace(c.Query("email"))))
		if err != nil {
			return
		}
		defer permit.Release()
		c.Status(http.StatusAccepted)
	})

	for _, email := range []string{"ann@example.com", "Ann@example.com"} {
		fmt.Print(get(r, "/forgot-password?email="+email).Code, " ")
	}
	// Output: 202 429
}
