// Package httplimit is Sluice's middleware for net/http, and so for ServeMux, chi and httprouter. It
// wraps a whole router or one handler:
//
//	handler := httplimit.PerIP(core.PerSecond(10))(mux)
package httplimit

import (
	"net/http"

	"github.com/sluice/sluice"
	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/internal/engine"
	"github.com/sluice/sluice/internal/respond"
)

// A Rule applies a limiter to requests. [sluice.Rule] describes its fields.
type Rule = sluice.Rule[*http.Request, func(http.ResponseWriter, *http.Request, error)]

type refusalHandler = func(http.ResponseWriter, *http.Request, error)

// HeaderStyle is [sluice.HeaderStyle].
type HeaderStyle = sluice.HeaderStyle

// The styles for Rule.Headers.
const (
	DraftHeaders      = sluice.DraftHeaders
	XRateLimitHeaders = sluice.XRateLimitHeaders
	BothHeaders       = sluice.BothHeaders
	NoHeaders         = sluice.NoHeaders
)

// PerIP gives each client address the limit. Behind a load balancer, name its range; see [IP].
// It panics on a bad limit or range.
func PerIP(l core.Limit, trustedProxies ...string) func(http.Handler) http.Handler {
	return New(engine.PerIP[*http.Request, refusalHandler](l, IP(trustedProxies...)))
}

// New returns middleware that applies the rules. It panics on a bad rule.
func New(rules ...Rule) func(http.Handler) http.Handler { return middleware(engine.New(rules...)) }

func middleware(e *engine.Engine[*http.Request, refusalHandler]) func(http.Handler) http.Handler {
	return func(next http.Handler) http.Handler {
		limited := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			var permits engine.Permits[*http.Request]
			defer permits.Release()
			if refusal := e.Admit(r, r, w.Header(), &permits); refusal.Err != nil {
				refuse(w, r, refusal)
				return
			}
			switch {
			case permits.Tightest.Found:
				serveWatched(next, respond.NewMergingWriter(w, &permits.Tightest), r, &permits)
			case permits.Settles():
				serveWatched(next, &respond.Writer{ResponseWriter: w, Status: http.StatusOK}, r, &permits)
			default:
				next.ServeHTTP(w, r)
			}
		})
		if mux, ok := next.(*http.ServeMux); ok && e.MayReadRoute() {
			return Routes(mux)(limited)
		}
		return limited
	}
}

// serveWatched runs the handler, and settles however it ends.
func serveWatched(next http.Handler, w *respond.Writer, r *http.Request, permits *engine.Permits[*http.Request]) {
	panicked := true
	defer func() {
		if w.MergeHeaders(); permits.Settles() {
			permits.Settle(r, engine.Outcome{Status: w.Status, Written: w.Written, Panicked: panicked})
		}
	}()
	next.ServeHTTP(w, r)
	panicked = false
}

// Routes returns middleware that looks up each request's pattern in mux ahead of time, for [Route].
// Sluice's middleware does that itself when it wraps a ServeMux directly. Put Routes outside it when
// other middleware stands between the two.
func Routes(mux *http.ServeMux) func(http.Handler) http.Handler {
	return func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Method != http.MethodConnect { // for which a ServeMux may answer with the raw path
				_, r.Pattern = mux.Handler(r)
			}
			next.ServeHTTP(w, r)
		})
	}
}

// Check applies the rule from inside a handler, for a key that only the handler knows, such as an
// account named in the body. The rule's Key, Settle and OnAdmitted are not called, but a Settle makes
// the charge provisional, for a handler that settles with Permit.SetCost.
//
// On an error the refusal has been written, and the handler only has to return. Otherwise it must
// release the Permit.
func Check(w http.ResponseWriter, r *http.Request, rule Rule, key string) (permit core.Permit, err error) {
	permit, refusal := engine.Check(r, r, w.Header(), rule, key)
	if err = refusal.Err; err != nil {
		refuse(w, r, refusal)
	}
	return
}

func refuse(w http.ResponseWriter, r *http.Request, refusal respond.Refusal[refusalHandler]) {
	if refusal.Handler != nil {
		recorder := &respond.Writer{ResponseWriter: w, Status: refusal.Status}
		if refusal.Handler(recorder, r, refusal.Err); recorder.Written {
			return
		}
	}
	refusal.Write(w)
}
