package breaker

import "net/http"

// NewClient returns a client that calls through a [Transport] over [http.DefaultTransport].
func NewClient(cfg Config) (*http.Client, error) {
	return Wrap(nil, cfg)
}

// MustNewClient is like [NewClient], but panics on a bad Config.
func MustNewClient(cfg Config) *http.Client {
	client, err := NewClient(cfg)
	if err != nil {
		panic(err)
	}
	return client
}

// Wrap returns a copy of client that calls through a [Transport] over the client's own transport.
// The copy keeps the jar, the timeout and the redirect policy. A nil client is an empty one.
func Wrap(client *http.Client, cfg Config) (*http.Client, error) {
	var wrapped http.Client
	if client != nil {
		wrapped = *client
	}
	transport, err := NewTransport(wrapped.Transport, cfg)
	if err != nil {
		return nil, err
	}
	wrapped.Transport = transport
	return &wrapped, nil
}

// TransportOf returns the Transport of a client made by [NewClient] or [Wrap], and nil for a client
// that has another kind.
func TransportOf(client *http.Client) *Transport {
	transport, _ := client.Transport.(*Transport)
	return transport
}
