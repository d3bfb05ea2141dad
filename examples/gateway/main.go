// Gateway puts Gin in front of a flaky upstream, and answers 503 with Retry-After while the upstream
// is fused. The upstream runs in the same process, and is up for 10 seconds and down for 10 in turn.
//
//	go run ./examples/gateway
//	while sleep 0.5; do curl -s localhost:8080/hello; done
package main

import (
	"flag"
	"log"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/gin-gonic/gin"

	"github.com/sluice/sluice/breaker"
)

func main() {
	addr := flag.String("addr", "localhost:8080", "the address to listen on")
	flag.Parse()
	gin.SetMode(gin.ReleaseMode)
	log.Fatal(run(*addr))
}

func run(addr string) error {
	listener, err := net.Listen("tcp", "localhost:0")
	if err != nil {
		return err
	}
	gateway, err := newGateway(&url.URL{Scheme: "http", Host: listener.Addr().String()}, breaker.Config{
		Timeout:       2 * time.Second,
		MaxInFlight:   100,
		OnStateChange: func(key string, from, to breaker.State) { log.Printf("%s: %v -> %v", key, from, to) },
	})
	if err != nil {
		return err
	}

	log.Printf("listening on %s", addr)
	stopped := make(chan error, 2)
	go func() { stopped <- http.Serve(listener, flakyUpstream(10*time.Second)) }()
	go func() {
		server := &http.Server{Addr: addr, Handler: gateway, ReadHeaderTimeout: 10 * time.Second}
		stopped <- server.ListenAndServe()
	}()
	return <-stopped
}
