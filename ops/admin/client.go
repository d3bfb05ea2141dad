package admin

import (
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/clientip"
	"github.com/sluice/sluice/internal/engine"
	"github.com/sluice/sluice/ops/internal/roster"
)

// The words of a rules file for two ways of counting.
const (
	byAddress  = "ip"
	byEveryone = "everyone"
)

// A client is a key, as a key function returns it, or an address. A limiter keeps the two apart.
type client struct {
	Key     string `json:"key,omitempty"`
	Address string `json:"address,omitempty"`
}

func (c client) String() string { return c.Key + c.Address }

// clientOf is the reverse of limiterKey.
func clientOf(limiterKey string) client {
	switch {
	case clientip.EscapeKey(limiterKey) == limiterKey:
		return client{Key: limiterKey}
	case clientip.EscapeKey(limiterKey[1:]) == limiterKey:
		return client{Key: limiterKey[1:]}
	}
	if key, ok := clientip.ParseKey(limiterKey); ok && key == limiterKey {
		return client{Address: key}
	}
	return client{Key: limiterKey}
}

// limiterKey returns what the middleware counts the client under.
func (c client) limiterKey(l roster.Limiter) (string, error) {
	switch {
	case l.KeyedBy == byEveryone:
		return engine.EveryoneKey, nil
	case (c.Key == "") == (c.Address == ""):
		return "", fail(http.StatusBadRequest, "give either a key or a client address")
	case c.Key != "" && l.KeyedBy == byAddress:
		return "", fail(http.StatusBadRequest, "this limiter counts by address, so give a client address and no key")
	case c.Key != "":
		return clientip.EscapeKey(c.Key), nil
	}
	key, ok := clientip.ParseKey(strings.TrimSpace(c.Address))
	if !ok {
		return "", fail(http.StatusBadRequest, "%.60q is not an IP address", c.Address)
	}
	return clientip.Widen(key, l.IPv6Prefix), nil
}

// keysFor returns the keys under which the limiter may count the text of a search, the likeliest first. There
// are none if it counts by address and the text is no address.
func keysFor(text string, l roster.Limiter) (keys []string) {
	// Spaces around a key were probably pasted by mistake, but may be a part of it.
	for _, c := range []client{{Address: text}, {Key: strings.TrimSpace(text)}, {Key: text}} {
		if key, err := c.limiterKey(l); err == nil && !slices.Contains(keys, key) {
			keys = append(keys, key)
		}
	}
	return keys
}

// names reports whether the text of a search names the client: as the whole of its key, as one part of a key
// that has several, or as an address in its network.
func names(text string, c client) bool {
	trimmed := strings.TrimSpace(text)
	address, _ := netip.ParseAddr(trimmed)
	return c.String() == text || c.String() == trimmed || slices.ContainsFunc(strings.Split(c.String(), clientip.KeySeparator), func(part string) bool {
		network, _ := netip.ParsePrefix(part)
		return part == trimmed || strings.Contains(part, "::/") && network.Contains(address)
	})
}
