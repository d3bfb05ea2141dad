// This is the least that it takes to limit a ServeMux.
package main

import (
	"fmt"
	"log"
	"net/http"

	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/httplimit"
)

func main() {
	log.Print("try this six times: curl -i localhost:8080/api/hello")
	log.Fatal(http.ListenAndServe("localhost:8080", app()))
}

func app() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /api/hello", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "hello") })
	return httplimit.PerIP(core.PerMinute(5))(mux)
}
