package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gin-gonic/gin"

	"github.com/sluice/sluice/ginlimit"
)

const (
	dbConnections  = 10
	dbQueryTime    = 10 * time.Millisecond
	dbSlowdown     = 10
	shopperRate    = 400 // requests a second
	shopperWaits   = 800 * time.Millisecond
	sceneTick      = 500 * time.Millisecond
	sceneTicks     = 7
	firstSlowTick  = 1
	answersPerMark = 10
)

// shedderScene sends the same load to two servers, slows both their databases, and charts the
// answers that came in time.
func shedderScene(out io.Writer) error {
	gin.SetMode(gin.ReleaseMode)
	var bare, shedding [sceneTicks]atomic.Int64
	var runs sync.WaitGroup
	runs.Go(func() { slowTheDatabase(&bare) })
	runs.Go(func() { slowTheDatabase(&shedding, ginlimit.Shed()) })
	runs.Wait()

	fmt.Fprintf(out, "  %-22s %-28s %s\n", "answered within "+shopperWaits.String(), "no protection", "with Shed()")
	for tick := range sceneTicks {
		state := "healthy"
		if tick >= firstSlowTick {
			state = fmt.Sprintf("%d times slower", dbSlowdown)
		}
		fmt.Fprintf(out, "  %.1f s %-16s %-28s %s\n", (time.Duration(tick) * sceneTick).Seconds(), state,
			answerBar(bare[tick].Load()), answerBar(shedding[tick].Load()))
	}
	return nil
}

func answerBar(answers int64) string {
	return fmt.Sprintf("%3d %s", answers, strings.Repeat("█", int(answers/answersPerMark)))
}

// slowTheDatabase counts the answers that come in time, tick by tick.
func slowTheDatabase(answered *[sceneTicks]atomic.Int64, middleware ...gin.HandlerFunc) {
	start, pool, over := time.Now(), make(chan struct{}, dbConnections), make(chan struct{})
	r := gin.New()
	r.Use(middleware...)
	r.GET("/", func(c *gin.Context) {
		select {
		case pool <- struct{}{}:
			defer func() { <-pool }()
		case <-over:
			return
		}
		if time.Since(start) < firstSlowTick*sceneTick {
			time.Sleep(dbQueryTime)
		} else {
			time.Sleep(dbSlowdown * dbQueryTime)
		}
		c.Status(http.StatusOK)
	})
	server := httptest.NewServer(r)
	defer server.Close()
	defer close(over)

	client := server.Client()
	client.Timeout = shopperWaits
	var shoppers sync.WaitGroup
	for due := time.Duration(0); due < sceneTicks*sceneTick; due += time.Second / shopperRate {
		time.Sleep(due - time.Since(start))
		shoppers.Go(func() {
			if resp, err := client.Get(server.URL); err == nil {
				resp.Body.Close()
				if tick := time.Since(start) / sceneTick; resp.StatusCode == http.StatusOK && tick < sceneTicks {
					answered[tick].Add(1)
				}
			}
		})
	}
	shoppers.Wait()
}
