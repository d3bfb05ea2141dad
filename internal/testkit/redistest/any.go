package redistest

import (
	"errors"

	"github.com/alicebob/miniredis/v2"
)

// Any is a real server where one is installed, and otherwise miniredis.
type Any struct {
	Addr string
	// Version says which it is.
	Version string
	stop    func()
}

// StartAny runs a single server, and needs nothing but Go.
func StartAny() (*Any, error) {
	server, err := Start()
	if errors.Is(err, ErrNoServer) {
		return StartMini()
	}
	if err != nil {
		return nil, err
	}
	return &Any{server.Addr, server.Version(), server.Close}, nil
}

// StartMini runs miniredis, a Redis look-alike, inside this process.
func StartMini() (*Any, error) {
	mini, err := miniredis.Run()
	if err != nil {
		return nil, err
	}
	return &Any{mini.Addr(), "miniredis", mini.Close}, nil
}

// Close stops the server.
func (a *Any) Close() { a.stop() }
