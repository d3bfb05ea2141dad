package clientip

import (
	"encoding/binary"
	"math/bits"
	"net/netip"
	"strconv"
	"strings"
)

// One limiter may count some requests by address and others by a key that they bring, such as an
// API key. An address's limiter key is its plain text. EscapeKey marks any other key that looks like
// one, so that a client cannot use up somebody else's limit by sending their address as its key.

const (
	socketKey = "@" // shared by every peer that has no IP address
	keyEscape = `\`
)

// The lengths of prefix by which IPv6 clients can be counted. A longer one would be no limit, because a
// client chooses the last 64 bits of its address.
const (
	ShortestPrefix = 16
	DefaultPrefix  = 64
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
		return networkKey(a.ip, DefaultPrefix)
	default:
		return socketKey
	}
}

// networkKey returns what netip prints for an IPv6 address's network, which has from ShortestPrefix to
// DefaultPrefix bits. It takes half the time, since the zeros at the end are always the longest run.
func networkKey(ip netip.Addr, prefix int) string {
	buf, all := make([]byte, 0, len("ffff:ffff:ffff:ffff::/64")), ip.As16()
	for network := binary.BigEndian.Uint64(all[:]) >> (64 - prefix) << (64 - prefix); network != 0; network <<= 16 {
		for shift := (bits.Len64(network>>48|1) - 1) &^ 3; shift >= 0; shift -= 4 {
			buf = append(buf, "0123456789abcdef"[network>>(48+shift)&0xf])
		}
		if network<<16 != 0 {
			buf = append(buf, ':')
		}
	}
	return string(strconv.AppendInt(append(buf, "::/"...), int64(prefix), 10))
}

// ParseKey returns the limiter key for an address in text form, and false if the text is no address.
// The text may already be such a key.
func ParseKey(text string) (key string, ok bool) {
	if isNetworkKey(text) {
		if network, err := netip.ParsePrefix(text); err == nil && network.Bits() >= ShortestPrefix && network.Bits() < DefaultPrefix {
			return networkKey(network.Addr(), network.Bits()), true
		}
	}
	var a Address
	ok = a.parse(strings.TrimSuffix(text, "/64"))
	return a.key(), ok || text == socketKey
}

// Widen returns the key of the IPv6 network of so many bits that holds the key's. It returns any other
// key as it is, and every key if prefix is 0.
func Widen(key string, prefix int) string {
	if prefix == 0 || !isNetworkKey(key) {
		return key
	}
	network, err := netip.ParsePrefix(key)
	if err != nil || network.Bits() <= prefix {
		return key
	}
	return networkKey(network.Addr(), prefix)
}

// isNetworkKey reports whether the key ends as an IPv6 network's does, such as "::/64".
func isNetworkKey(key string) bool {
	n := len(key)
	return n >= len("::/64") && key[n-3] == '/' && key[n-5:n-3] == "::"
}

// EscapeKey returns the limiter key for a key that a request brought. That is the key itself, unless
// it could be taken for an address's.
func EscapeKey(key string) string {
	if key == socketKey || strings.HasPrefix(key, keyEscape) || isNetworkKey(key) || isDottedQuad(key) {
		return keyEscape + key
	}
	return key
}

// KeySeparator stands between the parts of a key.
const KeySeparator = "|"

var partEscaper = strings.NewReplacer(`\`, `\\`, `|`, `\|`)

// EscapePart returns a part as it stands in a key of several, where no other parts give the same text.
func EscapePart(part string) string {
	if strings.IndexByte(part, '|') >= 0 || strings.IndexByte(part, '\\') >= 0 {
		return partEscaper.Replace(part)
	}
	return part
}

func isDottedQuad(key string) bool {
	if len(key) < len("0.0.0.0") || len(key) > len("255.255.255.255") || key[0] > '9' {
		return false
	}
	return strings.Count(key, ".") == 3
}
