package engine

import (
	"fmt"
	"log/slog"
	"net/http"
	"reflect"
	"slices"
	"sync/atomic"
)

// ForwardedFor is the header that IP reads.
const ForwardedFor = "X-Forwarded-For"

// A Resolver finds the client's address: the peer, unless the peer is a trusted proxy. The zero
// Resolver trusts none.
type Resolver struct {
	header  string
	trusted Ranges
	warned  atomic.Bool
}

// NewResolver returns a Resolver that believes the header when it comes from the trusted proxies.
func NewResolver(header string, trustedProxies []string) (*Resolver, error) {
	header, err := headerName(header)
	if err != nil {
		return nil, err
	}
	trusted, err := ParseRanges(trustedProxies)
	if err != nil {
		return nil, fmt.Errorf("trusted proxy %w", err)
	}
	return &Resolver{header: header, trusted: trusted}, nil
}

// Key returns the limiter key of the request's client.
func (res *Resolver) Key(r *http.Request) string {
	var client address
	res.resolve(r, &client)
	return client.key()
}

// Within reports whether the request's client is known to be in the ranges. A proxy that speaks for
// somebody else and is not believed does not count, or naming its network would exempt the world.
func (res *Resolver) Within(r *http.Request, ranges *Ranges) bool {
	client, believed := res.identify(r)
	return believed && ranges.contains(&client)
}

// identify returns the client's address, and false if that is a proxy's which was not believed.
func (res *Resolver) identify(r *http.Request) (client address, believed bool) {
	forwarded := res.resolve(r, &client)
	return client, forwarded || !slices.ContainsFunc(
		[]string{res.header, ForwardedFor, forwardedHeader, "X-Real-Ip"},
		func(name string) bool { return len(r.Header[name]) > 0 },
	)
}

// resolve finds the client's address, and reports whether a proxy told it.
func (res *Resolver) resolve(r *http.Request, client *address) (forwarded bool) {
	if !client.parse(r.RemoteAddr) {
		client.text = r.RemoteAddr
	}
	if res.trusted.empty() {
		res.warnOfProxy(r, client)
	} else if res.trusted.contains(client) {
		var behind address
		if forwarded = res.behindProxies(r.Header[res.header], &behind); forwarded {
			*client = behind
		}
	}
	return forwarded
}

// warnOfProxy logs, once, that all clients seem to share a proxy's limit.
func (res *Resolver) warnOfProxy(r *http.Request, peer *address) {
	if res.warned.Load() || peer.ip.IsValid() && !peer.ip.IsPrivate() && !peer.ip.IsLoopback() {
		return
	}
	header := res.header
	if header == "" {
		header = ForwardedFor
	}
	if len(r.Header[header]) == 0 || res.warned.Swap(true) {
		return
	}
	proxy := "unix"
	if peer.ip.IsValid() {
		proxy = peer.plain().String()
	}
	slog.Warn("sluice: a private peer forwards requests but no proxy is trusted, so all its clients share one limit; "+
		"name it as a trusted proxy in PerIP, IP, IPFrom or a rules file's trusted_proxies", "peer", proxy, "header", header)
}

// IP returns a key function for the client's address.
func IP[C any](request func(C) *http.Request, header string, trustedProxies []string) func(C) string {
	return addressFunc(request, must(NewResolver(header, trustedProxies)))
}

// addressFunc is never inlined, so that all its results share the code that isAddressFunc knows.
//
//go:noinline
func addressFunc[C any](request func(C) *http.Request, res *Resolver) func(C) string {
	return func(c C) string { return res.Key(request(c)) }
}

// isAddressFunc tells the functions from IP apart from all others. Their results cannot carry that
// mark, since a client could put any mark in a header.
func isAddressFunc[C any](f func(C) string) bool {
	return f != nil && reflect.ValueOf(f).Pointer() == reflect.ValueOf(addressFunc[C](nil, nil)).Pointer()
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(fmt.Errorf("sluice: %w", err))
	}
	return v
}
