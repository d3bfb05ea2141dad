package main

import (
	"strings"
	"testing"
)

// The tour runs in real time, so this looks only for what a busy machine cannot change.
func TestTour(t *testing.T) {
	s := startServers()
	defer s.close()
	var out strings.Builder
	if err := play(&out, scenes(s)); err != nil {
		t.Fatal(err, &out)
	}
	for _, want := range []string{"●●●●●", "██████████", `200  RateLimit: "ip";r=1`, "Retry-After: ", "quota-exceeded", "replica B", "with Shed()"} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("no %q in:\n%s", want, &out)
		}
	}
}
