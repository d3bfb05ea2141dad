package shed

import (
	"maps"
	"strings"
	"time"
)

// A program may take its routes' names from what clients send, so their number and length are bounded.
const (
	maxRoutes    = 4096
	maxRouteName = 256
	routeExpiry  = time.Minute // at the bound, a route that has been idle this long is forgotten

	otherRoutes = "(other routes)" // the one name of those that find no room
)

// A routeTable finds routes by name. The zero routeTable is empty.
type routeTable struct {
	byName    map[string]*route
	sweptAt   time.Duration
	atCeiling pressure // on the requests of healthy routes, which wait only for the gate's ceiling
}

func (t *routeTable) find(name string, now time.Duration) *route {
	if r := t.byName[name]; r != nil {
		return r
	}
	if short := strings.ToValidUTF8(name[:min(len(name), maxRouteName)], "?"); short != name {
		return t.find(short, now) // so that it can be a metric's label
	}
	if len(t.byName) >= maxRoutes && now-t.sweptAt > routeExpiry {
		t.sweptAt = now
		maps.DeleteFunc(t.byName, func(_ string, r *route) bool {
			return r.held == 0 && r.waiting == 0 && r.group == nil && now-r.arrivedAt > routeExpiry
		})
	}
	if len(t.byName) >= maxRoutes && name != otherRoutes {
		return t.find(otherRoutes, now)
	}
	if t.byName == nil {
		t.byName = map[string]*route{}
	}
	r := newRoute(strings.Clone(name), &t.atCeiling, now)
	t.byName[r.name] = r
	return r
}
