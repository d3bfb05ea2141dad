// Package ops names the parts of a service that its operators watch. Give the same [Parts] to package
// metrics and package admin. Package rules reads limits from a file.
package ops

import (
	"github.com/sluice/sluice/breaker"
	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/ops/rules"
)

// Parts are what protects a service. Any field may be empty. Each part goes by its own name; a second
// of the same kind and name is shown as "name#2".
type Parts struct {
	// Rules adds the limiters that are in each file at the moment, and how its reloads have gone.
	Rules []*rules.Set
	// Limiters are those made in Go.
	Limiters []*core.Limiter
	Shedders []*core.Shedder
	// Transports gives each a name. [breaker.TransportOf] finds a client's.
	Transports map[string]*breaker.Transport
}
