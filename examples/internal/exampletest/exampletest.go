// Package exampletest has the check that the minimal examples share.
package exampletest

import (
	"net/http"
	"net/http/httptest"
	"testing"
)

// AdmitsOnly checks that the application answers n calls with 200, and the next with 429.
func AdmitsOnly(t *testing.T, n int, app http.Handler, path string) {
	t.Helper()
	for call := 1; call <= n+1; call++ {
		w, want := httptest.NewRecorder(), http.StatusOK
		if call > n {
			want = http.StatusTooManyRequests
		}
		if app.ServeHTTP(w, httptest.NewRequest(http.MethodGet, path, nil)); w.Code != want {
			t.Fatalf("call %d: status %d, want %d", call, w.Code, want)
		}
	}
}
