package clientip

import (
	"cmp"
	"log/slog"
	"net/http"
	"slices"
	"sync/atomic"
)

// ForwardedFor is the header in which most proxies name the client.
const ForwardedFor = "X-Forwarded-For"

// A Resolver finds the client's address. That is the peer (the other end of the connection), unless
// the peer is a trusted proxy, whose header then names the client. The zero Resolver trusts no proxy.
// It is safe for concurrent use.
type Resolver struct {
	header  string
	trusted Ranges
	warned  atomic.Bool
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
	forwarded := res.resolve(r, &client)
	return client, forwarded || !slices.ContainsFunc(
		[]string{res.header, ForwardedFor, forwardedHeader, "X-Real-Ip"},
		func(name string) bool { return len(r.Header[name]) > 0 },
	)
}

// resolve fills in the client's address, and reports whether it came from a trusted proxy's header.
func (res *Resolver) resolve(r *http.Request, client *Address) (forwarded bool) {
	if !client.parse(r.RemoteAddr) {
		client.text = r.RemoteAddr
	}
	if res.trusted.Empty() {
		res.warnOfProxy(r, client)
	} else if res.trusted.Contains(client) {
		var behind Address
		if forwarded = res.behindProxies(r.Header[res.header], &behind); forwarded {
			*client = behind
		}
	}
	return forwarded
}

// warnOfProxy logs, once, that the peer looks like a proxy although none is trusted.
func (res *Resolver) warnOfProxy(r *http.Request, peer *Address) {
	if res.warned.Load() || peer.ip.IsValid() && !peer.ip.IsPrivate() && !peer.ip.IsLoopback() {
		return
	}
	header := cmp.Or(res.header, ForwardedFor)
	if len(r.Header[header]) == 0 || res.warned.Swap(true) {
		return
	}
	proxy := "unix"
	if peer.ip.IsValid() {
		proxy = peer.IP().String()
	}
	slog.Warn("sluice: a private peer forwards requests but no proxy is trusted, so all its clients share one limit; "+
		"name it as a trusted proxy in PerIP, IP, IPFrom or a rules file's trusted_proxies", "peer", proxy, "header", header)
}
