package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gin-gonic/gin"

	"github.com/sluice/sluice/ginlimit"
	"github.com/sluice/sluice/ops/rules"
)

// rulesScene tries a limit in shadow, and then enforces it by editing the file.
func rulesScene(out io.Writer) error {
	const inShadow, enforced = "{name: search, limit: 3/min, shadow: true}", "{name: search, limit: 3/min}"
	dir, err := os.MkdirTemp("", "sluice-tour")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "limits.yaml")
	save := func(rule string) error {
		fmt.Fprintf(out, "  limits.yaml is saved:  rules: [%s]\n", rule)
		return os.WriteFile(path, []byte("rules: ["+rule+"]\n"), 0o600)
	}
	if err := save(inShadow); err != nil {
		return err
	}

	reloaded := make(chan error, 1)
	set, err := rules.Load(path, rules.Options{OnReload: func(err error) { reloaded <- err }})
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	go set.Watch(ctx)
	r := gin.New()
	r.GET("/search", ginlimit.From(set), func(c *gin.Context) { c.Status(http.StatusOK) })
	server := httptest.NewServer(r)
	defer server.Close()

	dots, err := eightInTurn(server.URL + "/search")
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "  %s  in shadow, with %d counted as over the limit\n", dots, set.Limiter("search").Stats().ShadowRefused)

	saved := time.Now()
	if err := save(enforced); err != nil {
		return err
	}
	if err := <-reloaded; err != nil {
		return err
	}
	took := time.Since(saved)
	if dots, err = eightInTurn(server.URL + "/search"); err != nil {
		return err
	}
	fmt.Fprintf(out, "  %s  enforced %.1f s later, with no restart\n", dots, took.Seconds())
	return nil
}

// eightInTurn sends eight requests, and draws which passed.
func eightInTurn(url string) (string, error) {
	var dots strings.Builder
	for range 8 {
		a, err := ask(url)
		if err != nil {
			return "", err
		}
		if a.refused() {
			dots.WriteString("·")
		} else {
			dots.WriteString("●")
		}
	}
	return dots.String(), nil
}
