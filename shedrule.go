package sluice

import "github.com/sluice/sluice/core"

// A ShedRule applies overload protection to requests. The zero ShedRule is the recommended one.
//
// A request holds its slot until its handler returns, except while it waits for its client. It gives
// the slot up when its connection is hijacked, as for a WebSocket, when it flushes an event stream,
// or when the client is slow to take the response; and sets it aside while the client is slow to send
// the body. Only what the handler does counts: no request header can win a way past.
type ShedRule[C, H any] struct {
	// Shedder decides. Several middlewares may share one. The default is a new one for this rule.
	Shedder *core.Shedder

	// Route names work that is alike. Each route's health is judged apart, so one that is slow or sick
	// does not hold up the others. The default is the method and the router's pattern, as in "GET /u/:id".
	Route func(C) string

	// Key says whose request it is. Under overload a free slot goes to the key with the fewest in flight,
	// so one client's flood does not crowd out the rest. If it is nil, or returns "", the peer's address
	// is the key. Behind a proxy, use IP with the proxy's range.
	Key func(C) string

	// Priority ranks a request: under overload the lowest is refused first. Derive it from the route
	// or from authentication, not from what a client may claim. The default is core.PriorityNormal.
	Priority func(C) core.Priority

	// Skip exempts a request, such as a health check. Echo's middleware.Skipper fits.
	Skip func(C) bool

	// OnRefused writes the refusal. Retry-After is already set, and [Status] gives the usual status for
	// the error. If it is nil or writes nothing, the refusal is a 503 in application/problem+json.
	OnRefused H
}
