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
	// It does not change an IP() inside Key.
	Client func(C) string

	// IPv6Prefix is how many leading bits of an IPv6 address make one client, from 16 to 64, wherever the
	// rule uses an address. The default is 64. Many providers give a subscriber a /56 or a /48.
	IPv6Prefix int

	// Plan chooses among the limiter's Plans. The default is its Policy.
	Plan func(C) string

	// Policy gives the key's own limits, as from a customer's row. Unless it is empty, it applies in place of
	// Plan. A bad policy is a 500, and is logged once.
	Policy func(C) core.Policy

	// Cost is what the request is charged on arrival. The default, and 0, is 1. Below 0 is a 400.
	Cost func(C) int

	// Settle gives the true cost after the handler; 0 refunds. It runs once on every way out, a panic
	// included. The status is the one that was written; with none, 499 if the client has gone, and otherwise
	// what the client will get (500 after a panic, 503 after the request's deadline). In those three cases
	// Settle can raise the charge and cannot lower it. Nor can it after a status from 400 up, if the client has
	// gone or the handler panicked.
	//
	// A request that is refused only because of charges that are not yet settled waits for them, up to the
	// limiter's MaxWait.
	Settle func(c C, status int) int

	// Methods restricts the rule to these methods, in any letter case. GET implies HEAD.
	// The default is all.
	Methods []string

	// Skip exempts a request from the rule. Echo's middleware.Skipper fits.
	Skip func(C) bool

	// Headers chooses the headers that tell clients where they stand. The default is DraftHeaders.
	Headers HeaderStyle

	// OnAdmitted is called before the handler, once all rules of the middleware have admitted the request.
	// The permit is good until the handler returns, and the middleware releases it.
	OnAdmitted func(C, *core.Permit)

	// OnRefused writes the refusal. The headers, with Retry-After, are already set, and [Status] gives
	// the usual status for the error. If it is nil or writes nothing, the refusal is the default one,
	// in application/problem+json.
	OnRefused H
}

// A HeaderStyle is a way to tell clients their limits. Retry-After is sent with all of them.
type HeaderStyle int

// The header styles.
const (
	// DraftHeaders are RateLimit and RateLimit-Policy, of draft-ietf-httpapi-ratelimit-headers-11.
	DraftHeaders HeaderStyle = iota
	// XRateLimitHeaders are X-RateLimit-Limit, -Remaining and -Reset, for the tightest limit.
	XRateLimitHeaders
	// BothHeaders are both of those.
	BothHeaders
	// NoHeaders leaves only Retry-After.
	NoHeaders
)
