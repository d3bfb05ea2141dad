package main

import (
	"context"
	"log/slog"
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
	log                                                 *slog.Logger
}

// A service has its operators' handler apart, so that it answers while the API refuses.
type service struct{ api, ops http.Handler }

// newService works until the context ends.
func newService(ctx context.Context, cfg config) (*service, error) {
	refusals := new(admin.Refusals)
	options := rules.Options{Observe: func(e core.Event) {
		refusals.Observe(e)
		if e.Kind == core.Warning || e.Kind == core.Banned { // a real service would queue an e-mail
			cfg.log.InfoContext(e.Context, string(e.Kind), "limiter", e.Name, "key", e.Key, "used", e.Usage.Used, "limit", e.Usage.Limit)
		}
	}}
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

	limiter := func(name string, policy core.Policy) *core.Limiter {
		return core.MustNew(core.Config{Name: name, Policy: policy, Store: options.Store, Observe: options.Observe})
	}
	// Every request brings its customer's policy. These are the free plan's, and give the limits their names.
	free := customer{billingDay: 17, requestsPerMinute: 5, tokensPerMonth: 100}
	table, logins := newCustomers(), limiter("login", loginPolicy)
	bill := &billing{table, limiter("requests", free.requests()), limiter("tokens", free.tokens())}
	shedder := core.MustNewShedder(core.ShedderConfig{Name: "api", Observe: refusals.Observe})
	transport, err := breaker.NewTransport(nil, breaker.Config{Timeout: time.Second})
	if err != nil {
		return nil, err
	}

	api := gin.New()
	api.POST("/login", lockout(logins), table.login)
	v1 := api.Group("/v1", table.identify, ginlimit.From(set), requireAccount)
	v1.GET("/usage", bill.usage) // it answers a customer who has run out
	paid := v1.Group("", bill.limitRequests(), ginlimit.ShedWith(ginlimit.ShedRule{Shedder: shedder, Priority: priority}))
	paid.POST("/answer", bill.meterTokens(), answer)
	paid.GET("/search", search)
	paid.GET("/recommendations", recommend(&http.Client{Transport: transport}, cfg.recommenderURL))

	parts := ops.Parts{
		Limiters:   []*core.Limiter{bill.requests, bill.tokens, logins},
		Rules:      []*rules.Set{set},
		Shedders:   []*core.Shedder{shedder},
		Transports: map[string]*breaker.Transport{"recommender": transport},
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(metrics.MustNew(parts))
	office := gin.New()
	office.POST("/customers/:name", gin.BasicAuth(gin.Accounts{"ops": cfg.adminPassword}), bill.change)
	mux := http.NewServeMux()
	mux.Handle("/customers/", http.NewCrossOriginProtection().Handler(office))
	mux.Handle("/metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	mux.Handle("/admin/", admin.MustNew(admin.Config{
		Parts:     parts,
		Authorize: admin.BasicAuth("ops", cfg.adminPassword),
		Refusals:  refusals,
		Terms:     table.terms,
	}))
	return &service{api, mux}, nil
}
