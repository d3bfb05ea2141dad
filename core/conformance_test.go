package core_test

import (
	"testing"
	"time"

	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/internal/testkit/conformance"
)

func TestConformance(t *testing.T) {
	conformance.Run(t, conformance.Store{Open: func(*testing.T) core.Store { return nil }, Tick: time.Nanosecond})
}
