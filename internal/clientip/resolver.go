package clientip

import (
	"net/http"
	"slices"
)

// ForwardedFor is the header in which most proxies name the client.
const ForwardedFor = "X-Forwarded-For"

// A Resolver finds the client's address. That is the peer (the other end of the connection), unless
// the peer is a trusted proxy, whose header then names the client. The zero Resolver trusts no proxy.
// It is safe for concurrent use.
type Resolver struct {
	header   string
	trusted  Ranges
	warnings // watches for signs that the proxies are set up wrongly, and logs them
}

// NewResolver returns a Resolver that believes the header, given by its canonical name, when it comes
// from one of the trusted proxies.
func NewResolver(header string, trustedProxies Ranges) *Resolver {
	return &Resolver{header: header, trusted: trustedProxies}
}

// Key returns the limiter key of the request's client.
func (res *Resolver) Key(r *http.Request) string {
	var client Address
	res.resolve(r, &client)
	return client.key()
}

// Identify returns the client's address. Certain is false if the request has a forwarding header
// that was not believed, so that the address may be a proxy's. Such a request must not be exempted by
// its address: exempting the proxy's network would exempt everybody behind it.
func (res *Resolver) Identify(r *http.Request) (client Address, certain bool) {
	has := func(name string) bool { return len(r.Header[name]) > 0 }
	forwarded := res.resolve(r, &client)
	return client, forwarded || !has(res.header) && !slices.ContainsFunc(forwardingHeaders[:], has)
}

// resolve fills in the client's address, and reports whether it came from a trusted proxy's header.
func (res *Resolver) resolve(r *http.Request, client *Address) (forwarded bool) {
	if !client.parse(r.RemoteAddr) {
		client.text = r.RemoteAddr
	}
	if res.trusted.Empty() || !res.trusted.Contains(client) {
		if res.untrusted.Open() && client.isLocal() {
			res.noteUntrusted(r, client)
		}
		return false
	}
	var behind Address
	lines := r.Header[res.header]
	if !res.behindProxies(lines, &behind) {
		res.noteUnreadable(client)
		return false
	}
	if res.oneClient.Open() {
		res.noteForwarded(lines, &behind)
	}
	*client = behind
	return true
}
