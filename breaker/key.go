package breaker

import (
	"errors"
	"net/http"
	"net/url"
	"strings"
)

// circuitOf returns the request's circuit. The key is built on the stack, so finding a known circuit
// allocates nothing.
func (t *Transport) circuitOf(req *http.Request) (*circuit, error) {
	key := make([]byte, 0, 128)
	if t.cfg.Key != nil {
		key = append(key, t.cfg.Key(req)...)
	}
	if len(key) == 0 {
		key = appendOrigin(key, req.URL)
	}
	return t.circuits.get(key)
}

// parseKey spells a key given by an operator as its circuit does, so that forcing
// "https://API.example.com:443/" does not quietly make a circuit that no call uses.
func (t *Transport) parseKey(key string) ([]byte, error) {
	if t.cfg.Key != nil && key != "" {
		return []byte(key), nil
	}
	u, err := url.Parse(key)
	if err != nil || u.Scheme == "" || u.Host == "" {
		// Neither the key nor err is quoted: it may be a URL with a password.
		return nil, errors.New(`breaker: not a circuit's key, want one like "https://api.example.com"`)
	}
	return appendOrigin(nil, u), nil
}

// appendOrigin appends the default key for u.
func appendOrigin(key []byte, u *url.URL) []byte {
	scheme, host := strings.ToLower(u.Scheme), strings.TrimSuffix(strings.ToLower(u.Host), ":")
	switch scheme {
	case "http":
		host = strings.TrimSuffix(host, ":80")
	case "https":
		host = strings.TrimSuffix(host, ":443")
	}
	key = append(key, scheme...)
	key = append(key, "://"...)
	return append(key, host...)
}
