// This is the least that it takes to limit a Gin route.
package main

import (
	"log"
	"net/http"

	"github.com/gin-gonic/gin"

	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/ginlimit"
)

func main() {
	log.Print("try this six times: curl -i localhost:8080/api/hello")
	log.Fatal(http.ListenAndServe("localhost:8080", app()))
}

func app() http.Handler {
	r := gin.Default()
	r.GET("/api/hello", ginlimit.PerIP(core.PerMinute(5)), func(c *gin.Context) {
		c.String(http.StatusOK, "hello\n")
	})
	return r
}
