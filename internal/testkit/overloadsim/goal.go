package overloadsim

import (
	"fmt"
	"maps"
	"slices"
)

// A Goal is what the Shedder must reach in a scenario. Every goal also demands that nothing is refused
// before the trouble, and that the service is back to normal ten seconds after it.
type Goal struct {
	Goodput map[string]float64 // the least of Result.Goodput, by group
	Served  map[string]float64 // the least of Result.Served, by group
	P99     float64            // the most; 0 sets none
	// Harm, if set, is how far the share served may be below that without protection.
	Harm float64
}

// Misses says where a result falls short of the scenario's goal. It calls unprotected, for the same
// seed's result without protection, only if it needs that.
func (s *Scenario) Misses(r Result, unprotected func() Result) (misses []string) {
	atLeast := func(what string, got, want float64) {
		if got < want {
			misses = append(misses, fmt.Sprintf("%s is %.1f%%, under %.1f%%", what, 100*got, 100*want))
		}
	}
	for _, group := range slices.Sorted(maps.Keys(s.Goal.Goodput)) {
		atLeast(fmt.Sprintf("the goodput of %q", group), r.Goodput[group], s.Goal.Goodput[group])
	}
	for _, group := range slices.Sorted(maps.Keys(s.Goal.Served)) {
		atLeast(fmt.Sprintf("the share served of %q", group), r.Served[group], s.Goal.Served[group])
	}
	if s.Goal.P99 > 0 && r.P99 > s.Goal.P99 {
		misses = append(misses, fmt.Sprintf("p99 is %.2fx, over %.2fx", r.P99, s.Goal.P99))
	}
	if s.Goal.Harm > 0 {
		atLeast("the share served", r.Served[All], unprotected().Served[All]-s.Goal.Harm)
	}
	if s.overloadedAnyway() {
		return misses
	}
	atLeast("the share admitted before the trouble", 1-r.RefusedBefore, 0.999)
	if r.ServedAfter < 0.99 { // some clients may be too impatient even for a healthy service
		atLeast("the share served after the trouble", r.ServedAfter, min(0.99, unprotected().ServedAfter-0.05))
	}
	return misses
}

func (s *Scenario) overloadedAnyway() bool {
	offered, possible := s.RatesAt(s.Length())
	return !slices.Equal(offered, possible)
}
