package main

import (
	"fmt"
	"net/http"
	"sync/atomic"
)

// newRecommender stands in for another team's service. It fails from PUT /outage to DELETE /outage.
func newRecommender() http.Handler {
	var down atomic.Bool
	mux := http.NewServeMux()
	mux.HandleFunc("PUT /outage", func(http.ResponseWriter, *http.Request) { down.Store(true) })
	mux.HandleFunc("DELETE /outage", func(http.ResponseWriter, *http.Request) { down.Store(false) })
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) {
		if down.Load() {
			http.Error(w, "the model is not loaded", http.StatusInternalServerError)
			return
		}
		fmt.Fprintln(w, `["magnet", "birdseed"]`)
	})
	return mux
}
