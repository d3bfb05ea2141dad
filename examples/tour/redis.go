package main

import (
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"

	"github.com/gin-gonic/gin"
	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"

	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/core/redisstore"
	"github.com/sluice/sluice/ginlimit"
	"github.com/sluice/sluice/internal/testkit/redistest"
)

// redisScene has two replicas use up one limit, and then takes Redis away.
func redisScene(out io.Writer) error {
	server, err := redistest.StartAny()
	if err != nil {
		return err
	}
	defer server.Close()
	logging.Disable()

	var urls [2]string
	for i := range urls {
		client := redis.NewClient(&redis.Options{Addr: server.Addr})
		defer client.Close()
		store := redisstore.New(client, redisstore.Options{Logger: slog.New(slog.DiscardHandler)})
		defer store.Close()
		limiter := core.MustNew(core.Config{Name: "api", Policy: core.Policy{core.PerMinute(12)}, Store: store})
		r := gin.New()
		r.GET("/", ginlimit.New(ginlimit.Rule{Limiter: limiter}), func(c *gin.Context) { c.Status(http.StatusOK) })
		replica := httptest.NewServer(r)
		defer replica.Close()
		urls[i] = replica.URL
	}

	for i, step := range []struct{ url, note string }{
		{urls[0], "replica A takes 8, through " + server.Version},
		{urls[1], "replica B gets the 4 that are left"},
		{urls[1], "Redis is killed: B remembers, and hands out no fresh burst"},
	} {
		if i == 2 {
			server.Close()
		}
		dots, err := eightInTurn(step.url)
		if err != nil {
			return err
		}
		fmt.Fprintf(out, "  %s  %s\n", dots, step.note)
	}
	return nil
}
