// Package sluice keeps HTTP services standing: it limits what comes in, sheds what the server cannot
// bear, and stops calling an upstream that fails.
//
// Most programs import one middleware package and core:
//
//	r.Use(ginlimit.PerIP(core.PerSecond(10)))
//
// The packages are:
//
//   - core: limits, the Limiter and the Shedder, with no HTTP
//   - core/redisstore: limits shared between processes
//   - ginlimit, echolimit, echolimit/echo5, httplimit: middleware, with the same names in each
//   - breaker: an HTTP client with a circuit breaker for each upstream
//   - ops/rules, ops/metrics, ops/admin: a rules file, Prometheus metrics and an admin page
//
// This package declares what the four middleware packages have in common. Each has its own alias of
// [Rule], in which C is the framework's context and H its kind of refusal handler.
package sluice
