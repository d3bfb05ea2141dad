package redistest

import (
	"errors"
	"os"
)

// A T is the part of testing.TB that Must needs.
type T interface {
	Helper()
	Cleanup(func())
	Skip(...any)
	Fatal(...any)
}

// Must starts something for the length of a test, as in Must(t, StartCluster). With no server program
// it skips the test, or fails it if the environment has CI=true.
func Must[S interface{ Close() }](t T, start func() (S, error)) S {
	t.Helper()
	started, err := start()
	if (errors.Is(err, ErrNoServer) || errors.Is(err, ErrNoTwemproxy)) && os.Getenv("CI") != "true" {
		t.Skip(err)
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(started.Close)
	return started
}
