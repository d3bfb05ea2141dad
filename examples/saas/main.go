// Saas is a small metered API with everything that production needs: each customer's requests a minute and
// tokens a month from a table, a login with a lockout, a rules file, overload protection, a fused upstream,
// and on a second port /metrics, the admin page and a back office. It prints what to try.
//
//	go run ./examples/saas
//	go run ./examples/saas -redis localhost:6379
package main

import (
	"context"
	"crypto/rand"
	_ "embed" // for the sample rules
	"flag"
	"fmt"
	"log"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/gin-gonic/gin"
)

//go:embed limits.yaml
var sampleRules []byte

const guide = `Rules:    %[1]s (edit it live)
Admin:    http://%[3]s/admin/ as ops, with %[5]s
Metrics:  http://%[3]s/metrics

Stream past the month's 100 tokens, with two of these. A warning is logged, and a third is refused:
  curl -i -X POST -H 'X-Api-Key: demo-free' '%[2]s/v1/answer?tokens=75'
See the overage, and then give a credit and a larger quota:
  curl -H 'X-Api-Key: demo-free' %[2]s/v1/usage
  curl -u ops -d used=-50 -d quota=500 %[3]s/customers/acme
Get locked out, with four of these (the password is anvil):
  curl -i -d name=acme -d password=guess %[2]s/login
Break the upstream (DELETE mends it), and fuse it with five calls:
  curl -X PUT %[4]s/outage
  curl -i -H 'X-Api-Key: demo-pro' %[2]s/v1/recommendations
`

func main() {
	cfg := config{log: slog.Default()}
	addr := flag.String("addr", "localhost:8080", "the API's address")
	opsAddr := flag.String("ops", "localhost:9090", "the address of /metrics and /admin/")
	flag.StringVar(&cfg.rulesPath, "rules", "", "the rules file (default a temporary copy of the sample)")
	flag.StringVar(&cfg.redisAddr, "redis", "", "the address of a Redis to share limits through")
	flag.Parse()
	gin.SetMode(gin.ReleaseMode)
	if err := run(cfg, *addr, *opsAddr); err != nil {
		log.Fatal(err)
	}
}

func run(cfg config, addr, opsAddr string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if cfg.rulesPath == "" {
		dir, err := os.MkdirTemp("", "sluice-saas")
		if err != nil {
			return err
		}
		defer os.RemoveAll(dir)
		cfg.rulesPath = filepath.Join(dir, "limits.yaml")
		if err := os.WriteFile(cfg.rulesPath, sampleRules, 0o600); err != nil {
			return err
		}
	}
	password := "the password in ADMIN_PASSWORD"
	if cfg.adminPassword = os.Getenv("ADMIN_PASSWORD"); cfg.adminPassword == "" {
		cfg.adminPassword = rand.Text()
		password = "the password " + cfg.adminPassword
	}
	upstream := httptest.NewServer(newRecommender())
	defer upstream.Close()
	cfg.recommenderURL = upstream.URL

	s, err := newService(ctx, cfg)
	if err != nil {
		return err
	}
	fmt.Printf(guide, cfg.rulesPath, addr, opsAddr, upstream.URL, password)
	failed := make(chan error, 2)
	for _, server := range []*http.Server{{Addr: addr, Handler: s.api}, {Addr: opsAddr, Handler: s.ops}} {
		server.ReadHeaderTimeout = 10 * time.Second
		go func() { failed <- server.ListenAndServe() }()
	}
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
		return nil
	}
}
