// Package rules keeps a service's limits in a YAML file that can change while it runs.
//
//	set, err := rules.Load("limits.yaml", rules.Options{})
//	if err != nil {
//		return err
//	}
//	go set.Watch(ctx)
//	r.Use(ginlimit.From(set))
//
// Each middleware package has a From. A file looks like this:
//
//	trusted_proxies: [10.0.0.0/8]
//	rules:
//	  - name: api
//	    match: {routes: ["/v1/*"], methods: [GET, POST]}
//	    key: value:account
//	    plan: value:plan
//	    limit: 10/s burst 20, fixed 10000/day
//	    plans: {pro: 100/s burst 200, internal: unlimited}
//	  - name: recommendations-off
//	    match: {headers: {X-Feature: [recommendations]}}
//	    limit: blocked
//	    response: {status: 503, body: try again later}
//
// Every rule that matches a request applies to it. The repository's docs/rules.md describes each
// field.
//
// # Reloading
//
// A new file is checked whole before anything changes, and a request is decided by the old file or by
// the new one, never by some of each. A rule that keeps its name keeps its usage and its held permits,
// as [core.Limiter.Update] describes. A file that does not load leaves the old rules in force.
package rules
