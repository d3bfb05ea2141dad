package main

import (
	"testing"

	"github.com/sluice/sluice/examples/internal/exampletest"
)

func TestSixthCallIsRefused(t *testing.T) { exampletest.AdmitsOnly(t, 5, app(), "/api/hello") }
