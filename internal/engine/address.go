package engine

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
)

// Addresses and the keys that requests bring share one limiter. An address's key is its plain text,
// and EscapeKey moves any other key that looks like one out of the way.

const (
	socketKey = "@" // every peer that has no IP address
	keyEscape = `\`
)

// An address is a client's or a proxy's. Its ip is invalid for a peer on a unix socket.
type address struct {
	ip   netip.Addr
	text string // what ip was parsed from
}

// parse reads an IP address with or without a port and brackets. It works in place, since copies of an
// address show in a request's time.
func (a *address) parse(text string) bool {
	const longest = 128 // an address, a zone and a port
	switch {
	case text == "" || len(text) > longest:
		text = ""
	case text[0] == '[':
		text = text[1:max(strings.IndexByte(text, ']'), 1)]
	default:
		if i := strings.IndexByte(text, ':'); i >= len("0.0.0.0") {
			text = text[:i] // the first colon of an IPv6 address comes sooner
		}
	}
	var err error
	a.text = text
	a.ip, err = netip.ParseAddr(text)
	return err == nil
}

// plain returns the IP address without a zone, and an IPv4-mapped one as IPv4.
func (a *address) plain() netip.Addr { return a.ip.Unmap().WithZone("") }

// translated is where a NAT64 gateway puts the whole IPv4 internet (RFC 6052).
var translated = netip.MustParsePrefix("64:ff9b::/96")

// key returns the address's key. IPv6 counts by /64, since one subscriber has at least that many.
func (a *address) key() string {
	switch {
	case a.ip.Is4():
		return a.text // netip accepts only one spelling, so this saves an allocation
	case a.ip.Is4In6():
		return a.plain().String()
	case translated.Contains(a.ip):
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

// AddressKey returns the limiter key of a client address, which may already be such a key.
func AddressKey(text string) (key string, ok bool) {
	var a address
	ok = a.parse(strings.TrimSuffix(text, "/64"))
	return a.key(), ok || text == socketKey
}

// EscapeKey returns the limiter key for a key that a request brought: the same, unless it could be
// taken for an address's.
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

// Ranges is a set of addresses.
type Ranges struct {
	prefixes []netip.Prefix
	sockets  bool
}

// ParseRanges reads addresses, CIDR ranges, and "unix" for peers on a unix socket.
func ParseRanges(texts []string) (Ranges, error) {
	var r Ranges
	for _, text := range texts {
		text = strings.TrimSpace(text)
		if strings.EqualFold(text, "unix") || text == socketKey {
			r.sockets = true
			continue
		}
		prefix, err := netip.ParsePrefix(text)
		if ip, ipErr := netip.ParseAddr(text); ipErr == nil {
			prefix, err = ip.Prefix(ip.BitLen())
		}
		if err != nil {
			return Ranges{}, fmt.Errorf(`%q is not an address, a range such as 10.0.0.0/8, or "unix"`, text)
		}
		if ip := prefix.Addr(); ip.Is4In6() && prefix.Bits() >= 96 {
			prefix = netip.PrefixFrom(ip.Unmap(), prefix.Bits()-96)
		}
		r.prefixes = append(r.prefixes, prefix)
	}
	return r, nil
}

func (r *Ranges) empty() bool { return len(r.prefixes) == 0 && !r.sockets }

func (r *Ranges) contains(a *address) bool {
	if !a.ip.IsValid() {
		return r.sockets && (a.text == "" || a.text[0] == '@' || a.text[0] == '/')
	}
	ip := a.plain()
	return slices.ContainsFunc(r.prefixes, func(p netip.Prefix) bool { return p.Contains(ip) })
}
