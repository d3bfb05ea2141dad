package redisstore_test

import (
	"testing"
	"time"

	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/internal/testkit/conformance"
	"github.com/sluice/sluice/internal/testkit/redistest"
)

// onEachServer runs the test on miniredis and on a real server.
func onEachServer(t *testing.T, test func(t *testing.T, addr string)) {
	t.Run("miniredis", func(t *testing.T) {
		t.Parallel()
		test(t, redistest.Must(t, redistest.StartMini).Addr)
	})
	t.Run("real", func(t *testing.T) {
		t.Parallel()
		test(t, redistest.Must(t, redistest.Start).Addr)
	})
}

func TestConformance(t *testing.T) {
	onEachServer(t, func(t *testing.T, addr string) {
		conformance.Run(t, conformance.Store{
			Open: func(t *testing.T) core.Store { return openVirtual(t, addr, 0) },
			Tick: time.Microsecond,
		})
	})
}
