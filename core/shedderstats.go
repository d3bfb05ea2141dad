package core

import (
	"cmp"
	"slices"
)

// ShedderStats are a shedder's state, and its counters since it was made.
type ShedderStats struct {
	// Limit is how many requests the limited routes may have in flight now, at most Max. While no route
	// is limited, which is the state of a healthy service, it is Max, and so by default 0.
	Limit int
	// InFlight counts the permits held, on every route.
	InFlight int
	// Queued counts the callers that are waiting.
	Queued int
	// Admitted and Refused count decisions, and Abandoned the callers whose context ended in the queue.
	Admitted, Refused, Abandoned uint64

	limited *[]RouteStats // behind a pointer, so that ShedderStats can be compared
}

// RouteStats are the state of one route that a [Shedder] is limiting.
type RouteStats struct {
	Route string
	// Limit is how many requests may be in flight. Routes that seem to wait for the same thing share it.
	Limit int
	// InFlight and Queued count the route's own requests. InFlight can pass Limit: just after that has
	// fallen, and because requests that last far longer than the rest stop counting against it.
	InFlight, Queued int
	// Refused counts the route's refusals since the shedder first saw it.
	Refused uint64
}

// Limited returns the routes that are being limited, sorted by name.
func (st ShedderStats) Limited() []RouteStats {
	if st.limited == nil {
		return nil
	}
	return *st.limited
}

// Stats returns the state and the counters, all as of one moment.
func (s *Shedder) Stats() (st ShedderStats) {
	var limited []RouteStats
	st.Limit, st.InFlight, st.Queued, st.Admitted, st.Refused, st.Abandoned = s.gate.Totals(
		func(route string, limit, inFlight, queued int, refused uint64) {
			limited = append(limited, RouteStats{route, limit, inFlight, queued, refused})
		})
	if len(limited) > 0 {
		slices.SortFunc(limited, func(a, b RouteStats) int { return cmp.Compare(a.Route, b.Route) })
		st.limited = &limited
	}
	return st
}
