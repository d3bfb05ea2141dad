package shed

import "math"

// Totals returns the figures that core.ShedderStats documents. It calls limited, under the lock, for each
// route that has a limit. It first reviews the routes, so that one which has gone quiet is not shown as limited.
func (g *Gate) Totals(limited func(route string, limit, inFlight, queued int, refused uint64)) (limit, inFlight, queued int, admitted, refused, abandoned uint64) {
	g.lock()
	defer g.mu.Unlock()
	for _, r := range g.routes.byName {
		g.review(r)
	}
	g.serveQueue()
	for _, group := range g.groups {
		shared := int(math.Ceil(group.search.limit))
		limit += shared
		for r := range group.members.all(false) {
			limited(r.name, shared, r.held, r.waiting, r.refused)
		}
	}
	if g.ceiling > 0 && (limit == 0 || limit > g.ceiling) {
		limit = g.ceiling
	}
	return limit, g.held, g.queue.len, g.admitted, g.refused, g.abandoned
}
