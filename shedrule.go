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

	// Priority ranks a request: under overload the lowest is refused first. Derive it from the route
	// or from authentication, not from what a client may claim. The default is core.PriorityNormal.
	Priority func(C) core.Priority

	// Skip exempts a request, such as a health check. Echo's middleware.Skipper fits.
	Skip func(C) bool

	// OnRefused writes the refusal. Retry-After is already set, and [Status] gives the usual status for
	// the error. If it is nil or writes nothing, the refusal is a 503 in application/problem+json.
	OnRefused H
}
