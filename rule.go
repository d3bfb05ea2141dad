package sluice

import "github.com/sluice/sluice/core"

// A Rule applies a limiter to requests. Only Limiter is required.
//
// The rules of one middleware are acquired in order, those with a queue last. When one refuses, the
// earlier ones are refunded.
type Rule[C, H any] struct {
	// Limiter decides. Several rules and middlewares may share one.
	Limiter *core.Limiter

	// Key says whose limit a request counts against. If it is nil, or returns "", the client's address
	// does, so a request without a key is never unlimited. A client can invent a header or a user name
	// for each request: key after authentication, or add a rule by address.
	Key func(C) string

	// Client finds that address. The default is IP(), the peer. Behind a proxy, use IP or IPFrom with
	// the proxy's range. If another function returns something that is no address, the peer is used.
	Client func(C) string

	// Plan chooses among the limiter's Plans. The default is its Policy.
	Plan func(C) string

	// Cost is what the request is charged on arrival. The default, and 0, is 1. Below 0 is a 400.
	Cost func(C) int

	// Settle gives the true cost after the handler, from the status that the client gets; 0 refunds.
	// Where the status cannot be known (a panic, or a Gin request aborted or failed with nothing
	// written), the charge stands. A client that hangs up is never refunded.
	Settle func(c C, status int) int

	// Methods restricts the rule to these methods, in any letter case. GET implies HEAD.
	// The default is all.
	Methods []string

	// Skip exempts a request from the rule. Echo's middleware.Skipper fits.
	Skip func(C) bool

	// Headers chooses the headers that tell clients where they stand. The default is DraftHeaders.
	Headers HeaderStyle

	// OnRefused writes the refusal. The headers, with Retry-After, are already set, and [Status] gives
	// the usual status for the error. If it is nil or writes nothing, the refusal is the default one,
	// in application/problem+json.
	OnRefused H
}

// A HeaderStyle is a way to tell clients their limits. Retry-After is sent with all of them.
type HeaderStyle int

// The header styles.
const (
	// DraftHeaders are RateLimit and RateLimit-Policy, of draft-ietf-httpapi-ratelimit-headers.
	DraftHeaders HeaderStyle = iota
	// XRateLimitHeaders are X-RateLimit-Limit, -Remaining and -Reset, for the tightest limit.
	XRateLimitHeaders
	BothHeaders
	NoHeaders
)
