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
	shopperRate    = 500 // requests a second
	shopperWaits   = 800 * time.Millisecond
	sceneTick      = 500 * time.Millisecond
	sceneTicks     = 9
	firstSlowTick  = 1
	answersPerMark = 10
)

// answers counts, tick by tick, the answers that came in time.
type answers struct{ queried, cached [sceneTicks]atomic.Int64 }

// shedderScene sends the same load to two servers, slows both their databases, and charts the
// answers that came in time.
func shedderScene(out io.Writer) error {
	gin.SetMode(gin.ReleaseMode)
	var bare, shedding answers
	var runs sync.WaitGroup
	runs.Go(func() { slowTheDatabase(&bare) })
	runs.Go(func() { slowTheDatabase(&shedding, ginlimit.Shed()) })
	runs.Wait()

	fmt.Fprintln(out, "  The database's pool serves waiters in order and ignores their contexts, which is the kind that collapses.")
	fmt.Fprintf(out, "  %-22s %-32s %s\n", "answered within "+shopperWaits.String(), "no protection", "with Shed()")
	fmt.Fprintf(out, "  %-22s %-32s %[2]s\n", "", "cached queries")
	for tick := range sceneTicks {
		state := "healthy"
		if tick >= firstSlowTick {
			state = fmt.Sprintf("%d times slower", dbSlowdown)
		}
		fmt.Fprintf(out, "  %.1f s %-16s %-32s %s\n", (time.Duration(tick) * sceneTick).Seconds(), state, bare.row(tick), shedding.row(tick))
	}
	return nil
}

func (a *answers) row(tick int) string {
	queried := a.queried[tick].Load()
	return fmt.Sprintf("%6d %3d %s", a.cached[tick].Load(), queried, strings.Repeat("█", int(queried/answersPerMark)))
}

// slowTheDatabase serves a route that queries the database and one that does not, and counts their answers.
func slowTheDatabase(answered *answers, middleware ...gin.HandlerFunc) {
	start, pool, over := time.Now(), make(chan struct{}, dbConnections), make(chan struct{})
	r := gin.New()
	r.Use(middleware...)
	r.GET("/cached", func(c *gin.Context) { c.Status(http.StatusOK) })
	r.GET("/query", func(c *gin.Context) {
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
	for i := range sceneTicks * sceneTick * shopperRate / time.Second {
		time.Sleep(i*time.Second/shopperRate - time.Since(start))
		path, counts := "/query", &answered.queried
		if i%4 == 0 {
			path, counts = "/cached", &answered.cached
		}
		shoppers.Go(func() {
			if resp, err := client.Get(server.URL + path); err == nil {
				resp.Body.Close()
				if tick := time.Since(start) / sceneTick; resp.StatusCode == http.StatusOK && tick < sceneTicks {
					counts[tick].Add(1)
				}
			}
		})
	}
	shoppers.Wait()
}
