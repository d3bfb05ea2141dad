// Replicas runs two copies of a service against one Redis, and shows "5 per 5 s" held between them.
//
//	go run ./examples/replicas -redis localhost:6379
//
// Without the flag it uses miniredis, a look-alike inside the process.
package main

import (
	"flag"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/gin-gonic/gin"
	"github.com/redis/go-redis/v9"

	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/core/redisstore"
	"github.com/sluice/sluice/ginlimit"
)

const window = 5 * time.Second

// newReplica is the whole service. Only Store differs from one that keeps its limits to itself.
func newReplica(store *redisstore.Store) http.Handler {
	limiter := core.MustNew(core.Config{Name: "api", Policy: core.Policy{core.FixedWindow(5, window)}, Store: store})
	r := gin.New()
	r.GET("/", ginlimit.New(ginlimit.Rule{Limiter: limiter}), func(c *gin.Context) { c.String(http.StatusOK, "hello\n") })
	return r
}

func main() {
	addr := flag.String("redis", "", "the Redis server's address")
	flag.Parse()
	if *addr == "" {
		mini, err := miniredis.Run()
		if err != nil {
			log.Fatal(err)
		}
		*addr = mini.Addr()
	}
	if err := run(os.Stdout, *addr, redisstore.Options{}); err != nil {
		log.Fatal(err)
	}
}

// run calls the two replicas in turn, in two windows.
func run(out io.Writer, redisAddr string, opts redisstore.Options) error {
	gin.SetMode(gin.ReleaseMode)
	var replicas [2]*httptest.Server
	for i := range replicas {
		client := redis.NewClient(&redis.Options{Addr: redisAddr})
		defer client.Close()
		store := redisstore.New(client, opts)
		defer store.Close()
		replicas[i] = httptest.NewServer(newReplica(store))
		defer replicas[i].Close()
	}
	for call := range 10 {
		if call == 8 {
			fmt.Fprintf(out, "%v later:\n", window)
			time.Sleep(window)
		}
		resp, err := http.Get(replicas[call%2].URL)
		if err != nil {
			return err
		}
		resp.Body.Close()
		fmt.Fprintf(out, "replica %c  %d  RateLimit: %s\n", 'A'+call%2, resp.StatusCode, resp.Header.Get("RateLimit"))
	}
	return nil
}
