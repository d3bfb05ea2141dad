// This is the least that it takes to limit an Echo v5 group.
package main

import (
	"log"
	"net/http"

	"github.com/labstack/echo/v5"

	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/echolimit/echo5"
)

func main() {
	log.Print("try this six times: curl -i localhost:8080/api/hello")
	log.Fatal(http.ListenAndServe("localhost:8080", app()))
}

func app() http.Handler {
	e := echo.New()
	api := e.Group("/api", echo5.PerIP(core.PerMinute(5)))
	api.GET("/hello", func(c *echo.Context) error { return c.String(http.StatusOK, "hello\n") })
	return e
}
