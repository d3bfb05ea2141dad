package clientip

import (
	"slices"
	"strings"
)

// Each proxy adds the address of its own peer to the end of a forwarding header, and the client can
// write anything before that. So the header is read from the right, and only as far as needed.

const (
	forwardedHeader = "Forwarded" // RFC 7239; every other header is a plain list of addresses
	maxHops         = 64          // a hop is one entry of the header
	maxHopLen       = 1024

	// cloudFrontHeader always ends in a port, with no brackets. In "2001:db8::a:b:c:d:443" the port would
	// pass for part of the address, and move the rest into another network.
	cloudFrontHeader = "Cloudfront-Viewer-Address"
)

// behindProxies finds the rightmost untrusted address in the header's lines or, if all are trusted,
// the leftmost. It fails if the header is empty, or if the entry that should be the client is no address.
func (res *Resolver) behindProxies(lines []string, client *Address) (ok bool) {
	hops := 0
	for _, line := range slices.Backward(lines) {
		for line != "" {
			var hop string
			line, hop = cutLast(line, ',')
			if hops++; hops > maxHops || len(hop) > maxHopLen {
				return false
			}
			if hop = strings.TrimSpace(hop); hop == "" {
				continue
			}
			switch res.header {
			case forwardedHeader:
				hop = forParameter(hop)
			case cloudFrontHeader:
				hop = cutPort(hop)
			}
			if ok = client.parse(hop); !ok || !res.trusted.Contains(client) {
				return ok
			}
		}
	}
	return ok
}

// cutLast splits text at its last separator outside quotes, looking back no more than maxHopLen.
// A proxy may quote what the client sent, such as the host, and that can hold separators.
func cutLast(text string, separator byte) (before, after string) {
	quoted := false
	for i := len(text) - 1; i >= max(0, len(text)-1-maxHopLen); i-- {
		switch c := text[i]; {
		case c == '"' && (!quoted || i == 0 || text[i-1] != '\\'):
			quoted = !quoted
		case c == separator && !quoted:
			return text[:i], text[i+1:]
		}
	}
	return "", text
}

// forParameter returns the address in an element such as `for="[2001:db8::1]:80";proto=https`, or ""
// unless there is exactly one.
func forParameter(element string) (value string) {
	found := false
	for element != "" {
		var pair string
		element, pair = cutLast(element, ';')
		if name, v, _ := strings.Cut(strings.TrimSpace(pair), "="); strings.EqualFold(name, "for") {
			if found {
				return ""
			}
			value, found = strings.Trim(v, `"`), true
		}
	}
	return value
}
