package main

import (
	"fmt"
	"net/http"
	"time"
)

// flakyUpstream works for one spell, fails for the next, and so on.
func flakyUpstream(spell time.Duration) http.HandlerFunc {
	start := time.Now()
	return func(w http.ResponseWriter, _ *http.Request) {
		if time.Since(start)/spell%2 == 1 {
			http.Error(w, "the upstream is broken", http.StatusInternalServerError)
			return
		}
		fmt.Fprintln(w, "hello from the upstream")
	}
}
