package core

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/sluice/sluice/core/internal/limits"
	"github.com/sluice/sluice/core/internal/store"
)

const (
	defaultName    = "default"
	defaultMaxKeys = 1_000_000
	defaultMaxWait = 10 * time.Second
	maxNameLen     = 128
)

// Config describes a [Limiter]. Only Policy is required.
type Config struct {
	// Name identifies the limiter in headers, metrics and store keys: up to 128 printable ASCII
	// characters. It is required with a Store, where limiters of one name share their usage.
	// The default is "default".
	Name string

	// Policy applies to requests that bring no policy, and name no plan or one that Plans does not list.
	Policy Policy

	// Plans gives the policy for each value of Request.Plan.
	Plans Plans

	// Store shares the limits between processes. The default is this process's memory.
	Store Store

	// MaxKeys bounds the keys that each limit holds in memory, which is taken as they come. At the bound,
	// the lightest users are forgotten first, refused keys last, and never one that holds a permit.
	// The default is 1,000,000.
	MaxKeys int

	// MaxWait is the longest that a queued caller waits: 1 ms or more. The default is 10 seconds.
	MaxWait time.Duration

	// FailClosed refuses requests with ErrUnavailable when the Store does not answer in time. By default
	// each process goes on with its share of the limits, and charges the Store afterwards.
	FailClosed bool

	// Observe is told of refusals, shadow refusals, warnings, bans, and the Store going down and coming
	// back. It is called from many goroutines and under no lock, and the request waits for it.
	Observe func(Event)
}

// A Store keeps limits where several processes share them. Get one from package redisstore; no other
// module can implement it.
type Store interface {
	// Open is for [New] alone.
	Open(store.Binding) (store.Backend, error)
}

func (c *Config) validate() error {
	if c.Name == "" && c.Store != nil {
		return errors.New("Name is empty, and a Store needs one to keep limiters apart")
	}
	return cmp.Or(
		validateName(c.Name), notNegative("MaxKeys", c.MaxKeys), validateWait("MaxWait", c.MaxWait),
		validatePlans(c.Policy, c.Plans),
	)
}

// validateName checks the Name of a Limiter or a Shedder.
func validateName(name string) error {
	switch {
	case len(name) > maxNameLen:
		return fmt.Errorf("Name is %d bytes long, over the %d allowed", len(name), maxNameLen)
	case strings.ContainsFunc(name, func(r rune) bool { return r < ' ' || r > '~' }):
		return fmt.Errorf("Name is %q, must be printable ASCII to go in a header", name)
	}
	return nil
}

// validateWait checks a duration whose 0 means the default.
func validateWait(field string, wait time.Duration) error {
	if wait > 0 && wait < limits.MinDuration {
		return limits.TooShort(field, wait)
	}
	return notNegative(field, wait)
}

func notNegative[T int | time.Duration](field string, value T) error {
	if value < 0 {
		return fmt.Errorf("%s is %v, must not be negative", field, value)
	}
	return nil
}
