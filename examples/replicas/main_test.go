package main

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/core/redisstore"
	"github.com/sluice/sluice/internal/testkit/redistest"
)

func TestFivePassBetweenTheReplicas(t *testing.T) {
	var out strings.Builder
	patient := redisstore.Options{Timeout: 10 * time.Second}
	if err := run(&out, redistest.Must(t, redistest.StartAny).Addr, patient); err != nil {
		t.Fatal(err)
	}
	got := strings.Join(regexp.MustCompile(`[AB]  \d+`).FindAllString(out.String(), -1), ",")
	if want := "A  200,B  200,A  200,B  200,A  200,B  429,A  429,B  429,A  200,B  200"; got != want {
		t.Errorf("got:\n%s", &out)
	}
}
