package httplimit

import (
	"net/http"

	"github.com/sluice/sluice"
	"github.com/sluice/sluice/internal/shedhttp"
)

// A ShedRule applies overload protection to requests. [sluice.ShedRule] describes its fields.
type ShedRule = sluice.ShedRule[*http.Request, func(http.ResponseWriter, *http.Request, error)]

// Shed returns overload protection that needs no tuning, with a Shedder of its own. It answers 503
// to the requests that the service cannot bear.
func Shed() func(http.Handler) http.Handler { return ShedWith(ShedRule{}) }

// ShedWith is [Shed] with a Shedder that can be watched or shared, priorities, or exemptions.
func ShedWith(rule ShedRule) func(http.Handler) http.Handler {
	guard := shedhttp.New(rule, Route)
	return func(next http.Handler) http.Handler {
		protected := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			visit, refusal := guard.Admit(r, r, w.Header())
			if refusal.Err != nil {
				refuse(w, r, refusal)
				return
			}
			if visit == nil {
				next.ServeHTTP(w, r)
				return
			}
			defer visit.End()
			watched := visit.Writer(w)
			next.ServeHTTP(watched, visit.Request())
			visit.Returned(watched.Status, nil)
		})
		if mux, ok := next.(*http.ServeMux); ok {
			return Routes(mux)(protected)
		}
		return protected
	}
}
