package sluice

import (
	"strings"

	"github.com/sluice/sluice/internal/clientip"
)

// Key returns the Request.Key under which middleware charges a key, for a Limiter's Peek, Adjust and Reset.
// Give it what a Rule's Key returns, or each part of a Join of several. It returns "" if a part is empty,
// since such a request counts by its address.
//
// Do not use it for a rule that counts by address alone. That charges the address as it is, such as
// "192.0.2.1" or "2001:db8::/64".
func Key(parts ...string) string {
	if len(parts) == 1 {
		return clientip.EscapeKey(parts[0])
	}
	escaped := make([]string, len(parts))
	for i, part := range parts {
		if part == "" {
			return ""
		}
		escaped[i] = clientip.EscapePart(part)
	}
	return clientip.EscapeKey(strings.Join(escaped, clientip.KeySeparator))
}
