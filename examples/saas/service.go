package main

import (
	"context"
	"net/http"
	"time"

	"github.com/gin-gonic/gin"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/redis/go-redis/v9"

	"github.com/sluice/sluice/breaker"
	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/core/redisstore"
	"github.com/sluice/sluice/ginlimit"
	"github.com/sluice/sluice/ops"
	"github.com/sluice/sluice/ops/admin"
	"github.com/sluice/sluice/ops/metrics"
	"github.com/sluice/sluice/ops/rules"
)

type config struct {
	rulesPath, redisAddr, recommenderURL, adminPassword string
	redis                                               redisstore.Options
}

// A service has its operators' handler apart, so that it answers while the API refuses.
type service struct{ api, ops http.Handler }

// newService works until the context ends.
func newService(ctx context.Context, cfg config) (*service, error) {
	refusals := new(admin.Refusals)
	options := rules.Options{Observe: refusals.Observe}
	if cfg.redisAddr != "" {
		client := redis.NewClient(&redis.Options{Addr: cfg.redisAddr})
		store := redisstore.New(client, cfg.redis)
		context.AfterFunc(ctx, func() {
			store.Close()
			client.Close()
		})
		options.Store = store
	}
	set, err := rules.Load(cfg.rulesPath, options)
	if err != nil {
		return nil, err
	}
	go set.Watch(ctx)

	shedder := core.MustNewShedder(core.ShedderConfig{Name: "api"})
	transport, err := breaker.NewTransport(nil, breaker.Config{Timeout: time.Second})
	if err != nil {
		return nil, err
	}

	api := gin.New()
	// Strangers are turned away after the limits, so that guessing API keys is limited too.
	v1 := api.Group("/v1", identify, ginlimit.From(set), requireAccount,
		ginlimit.ShedWith(ginlimit.ShedRule{Shedder: shedder, Priority: priority}))
	v1.GET("/search", search)
	v1.GET("/recommendations", recommend(&http.Client{Transport: transport}, cfg.recommenderURL))

	parts := ops.Parts{
		Rules:      []*rules.Set{set},
		Shedders:   []*core.Shedder{shedder},
		Transports: map[string]*breaker.Transport{"recommender": transport},
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(metrics.MustNew(parts))
	mux := http.NewServeMux()
	mux.Handle("/metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	mux.Handle("/admin/", admin.MustNew(admin.Config{
		Parts:     parts,
		Authorize: admin.BasicAuth("ops", cfg.adminPassword),
		Refusals:  refusals,
	}))
	return &service{api, mux}, nil
}
