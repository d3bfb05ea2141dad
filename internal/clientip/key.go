package clientip

import (
	"net/netip"
	"strings"
)

// One limiter may count some requests by address and others by a key that they bring, such as an
// API key. An address's limiter key is its plain text. EscapeKey marks any other key that looks like
// one, so that a client cannot use up somebody else's limit by sending their address as its key.

const (
	socketKey = "@" // shared by every peer that has no IP address
	keyEscape = `\`
)

// nat64 is the range into which a NAT64 gateway maps all IPv4 clients (RFC 6052).
var nat64 = netip.MustParsePrefix("64:ff9b::/96")

// key returns the address's limiter key. IPv6 counts by /64, since one subscriber has at least that.
func (a *Address) key() string {
	switch {
	case a.ip.Is4():
		return a.text // netip accepts only one spelling, so this saves an allocation
	case a.ip.Is4In6():
		return a.IP().String()
	case nat64.Contains(a.ip):
		ip := a.ip.As16()
		return netip.AddrFrom4([4]byte(ip[12:])).String()
	case a.ip.Is6():
		var buf [len("ffff:ffff:ffff:ffff::/64")]byte
		network, _ := a.ip.Prefix(64)
		return string(network.AppendTo(buf[:0]))
	default:
		return socketKey
	}
}

// ParseKey returns the limiter key for an address in text form, and false if the text is no address.
// The text may already be such a key.
func ParseKey(text string) (key string, ok bool) {
	var a Address
	ok = a.parse(strings.TrimSuffix(text, "/64"))
	return a.key(), ok || text == socketKey
}

// EscapeKey returns the limiter key for a key that a request brought. That is the key itself, unless
// it could be taken for an address's.
func EscapeKey(key string) string {
	if key == socketKey || strings.HasPrefix(key, keyEscape) || strings.HasSuffix(key, "::/64") || isDottedQuad(key) {
		return keyEscape + key
	}
	return key
}

func isDottedQuad(key string) bool {
	if len(key) < len("0.0.0.0") || len(key) > len("255.255.255.255") || key[0] > '9' {
		return false
	}
	return strings.Count(key, ".") == 3
}
