// Package clientip finds out who the client of an HTTP request is, and turns its address into a
// limiter key. It believes a forwarding header only from a proxy that the program trusts.
package clientip

import (
	"net/netip"
	"strconv"
	"strings"
)

// An Address is that of a client or a proxy. A peer on a unix socket has one with no IP address.
type Address struct {
	ip   netip.Addr
	text string // what ip was parsed from
}

// parse reads an IP address with or without a port and brackets. It fills a in place, because
// returning an Address by value measurably slows a request.
func (a *Address) parse(text string) bool {
	const longest = 128 // an address, a zone and a port
	switch {
	case text == "" || len(text) > longest:
		text = ""
	case text[0] == '[':
		text = text[1:max(strings.IndexByte(text, ']'), 1)]
	default:
		// A colon this far in starts an IPv4 address's port. An IPv6 address has its first one sooner.
		if i := strings.IndexByte(text, ':'); i >= len("0.0.0.0") {
			text = text[:i]
		}
	}
	var err error
	a.text = text
	a.ip, err = netip.ParseAddr(text)
	if err != nil && strings.Count(text, ":") > 1 { // some proxies put a port after IPv6 without brackets
		a.text = cutPort(text)
		a.ip, err = netip.ParseAddr(a.text)
	}
	return err == nil
}

// cutPort returns the text without a last colon and port number, if it ends in those.
func cutPort(text string) string {
	i := strings.LastIndexByte(text, ':')
	if _, err := strconv.ParseUint(text[i+1:], 10, 16); i < 0 || err != nil {
		return text
	}
	return text[:i]
}

// IP returns the IP address without a zone, and an IPv4-mapped one as IPv4.
func (a *Address) IP() netip.Addr { return a.ip.Unmap().WithZone("") }

// IsSocket reports whether the peer is on a unix socket, which net/http names "", "@..." or by a path.
func (a *Address) IsSocket() bool {
	return !a.ip.IsValid() && (a.text == "" || a.text[0] == '@' || a.text[0] == '/')
}
