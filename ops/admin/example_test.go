package admin_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/ops"
	"github.com/sluice/sluice/ops/admin"
)

// This clears one customer's quota through the JSON API.
func Example() {
	exports := core.MustNew(core.Config{Name: "exports", Policy: core.Policy{core.PerHour(1)}})
	mux := http.NewServeMux()
	mux.Handle("/admin/", admin.MustNew(admin.Config{
		Parts:     ops.Parts{Limiters: []*core.Limiter{exports}},
		Authorize: admin.BasicAuth("ops", "a long password"),
	}))
	ctx := context.Background()
	fmt.Println(exports.Allow(ctx, "acme"), exports.Allow(ctx, "acme"))

	r := httptest.NewRequest(http.MethodPost, "/admin/api/reset", strings.NewReader(`{"limiter": "exports", "key": "acme"}`))
	r.SetBasicAuth("ops", "a long password")
	mux.ServeHTTP(httptest.NewRecorder(), r)
	fmt.Println(exports.Allow(ctx, "acme"))
	// Output:
	// true false
	// true
}
