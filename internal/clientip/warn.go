package clientip

import (
	"cmp"
	"log/slog"
	"net/http"
	"net/netip"
	"strings"
	"sync/atomic"

	"github.com/sluice/sluice/internal/misuse"
)

// Each mistake in naming proxies gives all their clients one limit, and none can be seen at start-up.
// This file logs each kind once for a Resolver.

const nameIt = "name it as a trusted proxy in PerIP, IP, IPFrom or a rules file's trusted_proxies"

// forwardingHeaders are the headers by which a proxy usually gives itself away.
var forwardingHeaders = [...]string{ForwardedFor, forwardedHeader, "X-Real-Ip"}

type warnings struct {
	untrusted   misuse.Suspicion // a private peer forwards requests, and is not trusted
	direct      misuse.Suspicion // private peers send no forwarding header of any kind
	unreadable  misuse.Suspicion // trusted proxies never name a client
	oneClient   misuse.Suspicion // they always name the same one, which is another proxy
	firstClient atomic.Pointer[netip.Addr]
}

// isLocal reports whether the address cannot be that of a client on the internet.
func (a *Address) isLocal() bool {
	ip := a.ip.Unmap()
	if !ip.Is4() {
		return !ip.IsValid() || ip.IsPrivate() || ip.IsLoopback() || ip.IsLinkLocalUnicast()
	}
	switch b := ip.As4(); b[0] { // one switch is quicker than netip's tests in turn, and every request pays
	case 10, 127:
		return true
	case 100: // 100.64.0.0/10, where carriers, clouds and overlay networks put their own machines
		return b[1]&0xc0 == 64
	case 169, 172, 192:
		return ip.IsPrivate() || b[0] == 169 && b[1] == 254
	}
	return false
}

func (a *Address) logText() string {
	if !a.ip.IsValid() {
		return "unix"
	}
	return a.IP().String()
}

// noteUntrusted looks at a request whose peer is local, and not a trusted proxy.
func (res *Resolver) noteUntrusted(r *http.Request, peer *Address) {
	header := cmp.Or(res.header, ForwardedFor)
	if len(r.Header[header]) == 0 && res.direct.Open() { // only early requests pay for more lookups
		res.direct.Confirmed(true)
		for _, other := range forwardingHeaders {
			if len(r.Header[other]) > 0 {
				header = other
			}
		}
	}
	if len(r.Header[header]) > 0 && res.untrusted.Close() {
		slog.Warn("sluice: a private peer forwards requests but is not trusted, so all its clients share one limit; "+nameIt,
			"peer", peer.logText(), "header", header)
	}
}

// noteUnreadable looks at a request from a trusted proxy whose header names no client.
func (res *Resolver) noteUnreadable(peer *Address) {
	if res.unreadable.Confirmed(true) {
		slog.Warn("sluice: no request from a trusted proxy has had a client's address in its header, so all count against the proxy; "+
			"make the proxy set the header, or name the one that it does set in IPFrom or a rules file's proxy_header",
			"peer", peer.logText(), "header", res.header, "requests", misuse.Evidence)
	}
}

// noteForwarded looks at a request whose client a trusted proxy has named in the header's lines.
func (res *Resolver) noteForwarded(lines []string, client *Address) {
	res.unreadable.Close()
	res.firstClient.CompareAndSwap(nil, new(client.ip))
	leftmost, _, _ := strings.Cut(lines[0], ",")
	if res.oneClient.Confirmed(*res.firstClient.Load() == client.ip && !strings.Contains(leftmost, client.text)) {
		slog.Warn("sluice: every request has come through one address that is not trusted, so all share one limit; "+
			"if it is your load balancer's or CDN's, "+nameIt, "address", client.logText(), "header", res.header, "requests", misuse.Evidence)
	}
}
