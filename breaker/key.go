package breaker

import (
	"errors"
	"net/http"
	"net/url"
	"strings"
)

// A circuitKey is a key in two pieces, so that the default one is had without building a string.
type circuitKey struct {
	prefix string // "https://", "http://" or ""
	rest   string
}

func (k circuitKey) String() string { return k.prefix + k.rest }

func splitKey(key string) circuitKey {
	for _, prefix := range [...]string{"https://", "http://"} {
		if rest, ok := strings.CutPrefix(key, prefix); ok {
			return circuitKey{prefix, rest}
		}
	}
	return circuitKey{rest: key}
}

// originKey returns the default key for u.
func originKey(u *url.URL) circuitKey {
	host := strings.TrimSuffix(strings.ToLower(u.Host), ":")
	switch u.Scheme { // which url.Parse has put in lower case
	case "https":
		return circuitKey{"https://", strings.TrimSuffix(host, ":443")}
	case "http":
		return circuitKey{"http://", strings.TrimSuffix(host, ":80")}
	}
	return circuitKey{rest: u.Scheme + "://" + host}
}

func (t *Transport) keyOf(req *http.Request) circuitKey {
	if t.cfg.Key != nil {
		if key := t.cfg.Key(req); key != "" {
			return splitKey(key)
		}
	}
	return originKey(req.URL)
}

// parseKey spells a key given by an operator as its circuit does, so that forcing
// "https://API.example.com:443/" does not quietly make a circuit that no call uses.
func (t *Transport) parseKey(key string) (circuitKey, error) {
	if t.cfg.Key != nil && key != "" {
		return splitKey(key), nil
	}
	u, err := url.Parse(key)
	if err != nil || u.Scheme == "" || u.Host == "" {
		// Neither the key nor err is quoted: it may be a URL with a password.
		return circuitKey{}, errors.New(`breaker: not a circuit's key, want one like "https://api.example.com"`)
	}
	return originKey(u), nil
}
