// Package breaker stops an HTTP client from calling an upstream that is failing.
//
//	client := breaker.MustNewClient(breaker.Config{})
//
// The result is a plain [http.Client], and [NewTransport] gives a plain [http.RoundTripper], so it
// fits any SDK and [net/http/httputil.ReverseProxy]. It keeps no goroutine and needs no closing.
//
// # Circuits
//
// Each upstream has a circuit. While it is [Closed], calls pass. Five failures in a row, or half of
// 20 or more calls within 10 seconds, make it [Open]: calls return an [*OpenError] at once. After 10
// seconds it is [HalfOpen] and lets one call through as a probe. If the probe succeeds the circuit
// closes; if not, it opens for twice as long. [Config] changes all of these numbers.
//
// # Failures
//
// Transport errors, timeouts, 5xx responses other than 501, and bodies that break off are failures. A
// 5xx still reaches the caller as a response. A call whose caller gives up, by a deadline or by
// cancelling, is a failure only if the upstream looks hung: the call waited far longer than its answers
// take, or it has long answered nobody. To find that out, up to five GET, HEAD or OPTIONS requests may go
// on after their callers have left.
//
// Calls that lose one connection are one failure in a row. A request that could not be sent as it was,
// and this package's own refusals, are not counted. [Config.IsFailure] and [Peek] make other rules.
//
// # Limits and failover
//
// [Config.FollowLimits] keeps calls within the limits that the upstream's headers announce, and
// [Config.Limiter] within limits of your own. [Config.Fallback] answers when a call is refused or fails.
//
// # Order
//
// From the outside in: fallback, retries, circuit, the upstream's limits, limiter, MaxInFlight,
// timeout, base transport. So each retry is counted and paced like any call, and an open circuit spends
// none of the limiter.
//
// # Operation
//
// [Transport.Circuits] and [Transport.Totals] report states and counts, and [Transport.ForceOpen] and
// [Transport.ForceClosed] overrule a circuit. [TransportOf] finds the Transport of a client.
package breaker
