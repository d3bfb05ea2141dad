package breaker

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
)

// safeHeaderBytes is a size of headers that HTTP/2 servers accept. Each announces a limit of its own,
// beyond which net/http refuses to send, but does not say what it is.
const safeHeaderBytes = 8 << 10

var errSendable = errors.New("the request is fit to send")

// rehearsal checks a request as any http.Transport does, and stops before it looks for a connection.
var rehearsal = &http.Transport{Proxy: func(*http.Request) (*url.URL, error) { return nil, errSendable }}

// isUnsendable reports whether net/http may refuse to send the request as it stands. Its refusals
// have no types, so after an error that is not plainly the network's, the request is rehearsed.
func isUnsendable(req *http.Request) bool {
	dry := req.WithContext(context.Background())
	dry.Body, dry.Cancel = nil, nil                                       //nolint:staticcheck // the rehearsal must not be cancelled
	if _, err := rehearsal.RoundTrip(dry); !errors.Is(err, errSendable) { //nolint:bodyclose // there is never a response
		return true
	}
	switch {
	case isStreamed(req):
		// The caller's body is spent, and the upload has checked its length, so any will do.
		dry.Body, dry.ContentLength = io.NopCloser(strings.NewReader("body")), -1
	case !isEmpty(req.Body):
		body, err := req.GetBody()
		if err != nil {
			return true
		}
		dry.Body = body
	}
	// Unlike Write, WriteProxy rejects a bad Host, as HTTP/2 does.
	return dry.WriteProxy(io.Discard) != nil || isUnfitForHTTP2(req)
}

// isUnfitForHTTP2 reports what only HTTP/2 refuses, for which net/http offers no rehearsal.
func isUnfitForHTTP2(req *http.Request) bool {
	target := req.URL.RequestURI()
	size := len(target) + len(req.Host)
	for name, values := range req.Header {
		for _, value := range values {
			size += len(name) + len(value) + 32 // as RFC 9113 counts a field
		}
	}
	connection := strings.ToLower(strings.Join(req.Header["Connection"], ","))
	return size > safeHeaderBytes ||
		target != "*" && !strings.HasPrefix(target, "/") ||
		connection != "" && connection != "close" && connection != "keep-alive" ||
		len(req.Header["Upgrade"])+len(req.Header["Transfer-Encoding"]) > 0
}
