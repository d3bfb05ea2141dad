package main

import (
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/gin-gonic/gin"
	"github.com/labstack/echo/v4"

	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/echolimit"
	"github.com/sluice/sluice/ginlimit"
)

// exportTime is how long the handler behind the semaphore works.
const exportTime = 200 * time.Millisecond

type servers struct{ gin, echo *httptest.Server }

func startServers() *servers {
	gin.SetMode(gin.ReleaseMode)
	r := gin.New()
	hello := func(c *gin.Context) { c.String(http.StatusOK, "hello\n") }
	r.GET("/search", ginlimit.PerIP(core.PerSecond(5)), hello)
	r.GET("/quota", ginlimit.PerIP(core.FixedWindow(2, time.Minute)), hello)

	e := echo.New()
	paced := e.Group("/paced", echolimit.PerIP(core.LeakyBucket(10, time.Second).Queue(5)))
	paced.GET("/send", func(c echo.Context) error { return c.String(http.StatusOK, "sent\n") })
	e.GET("/export", func(c echo.Context) error {
		time.Sleep(exportTime)
		return c.String(http.StatusOK, "exported\n")
	}, echolimit.PerIP(core.Semaphore(2).Queue(4)))

	return &servers{httptest.NewServer(r), httptest.NewServer(e)}
}

func (s *servers) urls() []string {
	return []string{s.gin.URL + "/search", s.echo.URL + "/paced/send", s.echo.URL + "/export", s.gin.URL + "/quota"}
}

func (s *servers) close() {
	s.gin.Close()
	s.echo.Close()
}
