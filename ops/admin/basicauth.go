package admin

import (
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"net/http"
)

// ErrPasswordNeeded is what [Config].Authorize returns to ask the client for basic authentication.
var ErrPasswordNeeded = errors.New("admin: a password is needed")

// BasicAuth returns a [Config].Authorize for one user. An empty password, as from an environment
// variable that is not set, lets nobody in.
func BasicAuth(user, password string) func(*http.Request) error {
	want := sha256.Sum256([]byte(user + ":" + password)) // so that timing does not give away the length either
	return func(r *http.Request) error {
		user, password, _ := r.BasicAuth()
		got := sha256.Sum256([]byte(user + ":" + password))
		if subtle.ConstantTimeCompare(got[:], want[:]) != 1 || password == "" {
			return ErrPasswordNeeded
		}
		return nil
	}
}
