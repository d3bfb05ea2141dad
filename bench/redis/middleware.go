package redis

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"time"

	"github.com/gin-gonic/gin"
	ulule "github.com/ulule/limiter/v3"
	ululegin "github.com/ulule/limiter/v3/drivers/middleware/gin"
	ululeredis "github.com/ulule/limiter/v3/drivers/store/redis"

	"github.com/sluice/sluice/bench/internal/measure"
	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/ginlimit"
)

const keyHeader = "X-Api-Key"

// throughGin times whole requests, beside the one peer that has middleware for a limit in Redis.
func (f field) throughGin(out io.Writer, w work) error {
	if err := f.empty(); err != nil {
		return err
	}
	burst, perHour := w.quota()
	store, err := ululeredis.NewStore(f.client)
	if err != nil {
		return err
	}
	key, limiter := ginlimit.Header(keyHeader), f.limiter("gin", core.PerHour(perHour).Burst(burst))
	results, err := compare(w, f.servers, []contestant{
		behindGin("Sluice", limiter, ginlimit.New(ginlimit.Rule{Limiter: limiter, Key: key})),
		behindGin("ulule/limiter", nil, ululegin.NewMiddleware(
			ulule.New(store, ulule.Rate{Limit: int64(burst), Period: time.Hour}), ululegin.WithKeyGetter(key))),
	})
	if err == nil {
		printResults(measure.NewTable(out, "Through Gin: "+w.name, append([]string{"Library"}, columns...)...), results)
	}
	return err
}

func behindGin(name string, limiter *core.Limiter, middleware gin.HandlerFunc) contestant {
	gin.SetMode(gin.ReleaseMode)
	app, root := gin.New(), &url.URL{Path: "/"}
	app.GET("/", middleware)
	return contestant{name, limiter, func(_ context.Context, key string) (bool, error) {
		w := httptest.NewRecorder()
		app.ServeHTTP(w, &http.Request{Method: http.MethodGet, URL: root, Header: http.Header{keyHeader: {key}}})
		if w.Code != http.StatusOK && w.Code != http.StatusTooManyRequests {
			return false, fmt.Errorf("status %d", w.Code)
		}
		return w.Code == http.StatusOK, nil
	}}
}
