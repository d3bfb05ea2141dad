package breaker

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"
)

// callerAtFault reports that an attempt went wrong through no fault of the upstream. Behind a
// gateway the caller is anybody, who must not be able to open a circuit for everybody else.
func (a *attempt) callerAtFault(err error) bool {
	return cancelled(a.req) || a.watch.uploadAtFault() || isMalformedRequest(err)
}

// cancelled reports that the caller withdrew the request, as opposed to its deadline passing. The
// error cannot tell: net/http returns the context's cause, which may be anything.
func cancelled(req *http.Request) bool {
	ctx := req.Context()
	select {
	case <-req.Cancel: //nolint:staticcheck // deprecated, but net/http obeys it, and Client.Timeout closes it
		deadline, ok := ctx.Deadline()
		return !ok || time.Now().Before(deadline)
	default:
		return errors.Is(ctx.Err(), context.Canceled)
	}
}

// malformedRequestErrors is how net/http words its refusals to send a request. They have no types.
var malformedRequestErrors = []string{
	"net/http: invalid header ",
	"net/http: invalid trailer ",
	"net/http: invalid method ",
	"net/http: can't write control character in Request.URL",
	"http: no Host in request URL",
	"http: ContentLength=",
	"http: Request.ContentLength=",
	"unsupported protocol scheme",
	"invalid Host header",
	"invalid Trailer key",
	"invalid request :path",
	" request header: ", // HTTP/2 forbids some values of Connection, Transfer-Encoding and Upgrade
	"request header list larger than peer's advertised limit",
	"http2: request body larger than specified content length",
}

func isMalformedRequest(err error) bool {
	if err == nil {
		return false
	}
	text := err.Error()
	return slices.ContainsFunc(malformedRequestErrors, func(s string) bool { return strings.Contains(text, s) })
}
