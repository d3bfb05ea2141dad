package redisstore

import (
	"cmp"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/sluice/sluice/core/internal/limits"
)

const (
	maxPrefixLen  = 128
	maxPartitions = 1024
	minLease      = 100 * time.Millisecond
	maxDuration   = 24 * time.Hour
)

// Options tune a [Store]. The zero value is the recommended one.
type Options struct {
	// Prefix starts every Redis key: up to 128 bytes, with no braces. Processes share limits only if
	// they have the same. The default is "sluice".
	Prefix string

	// Timeout is the longest that a call waits for one answer from Redis, whatever the client's own
	// timeouts. Time spent waiting for a CPU is added. It is at least 1 ms. The default is 100 ms.
	Timeout time.Duration

	// Lease is how long a semaphore's slots outlive a process that dies holding them. A live process
	// renews them three times in that time. It is at least 100 ms. The default is 10 seconds.
	Lease time.Duration

	// Partitions is the number of hash tags that keys are spread over, and so the most masters of a
	// cluster that can share the load. Fewer make larger batches. Processes share limits only if they
	// have the same. It is at most 1,024. The default is 16.
	Partitions int

	// MaxPending bounds the calls that wait to be sent: to a single server, or for one partition of a
	// cluster. A call beyond it goes on without Redis, as if it had timed out. The default is 50,000.
	MaxPending int

	// Logger gets one line when an outage begins and one when it ends. The default is slog's default.
	Logger *slog.Logger
}

func (o Options) withDefaults() Options {
	o.Prefix = cmp.Or(o.Prefix, "sluice")
	o.Timeout = cmp.Or(o.Timeout, 100*time.Millisecond)
	o.Lease = cmp.Or(o.Lease, 10*time.Second)
	o.Partitions = cmp.Or(o.Partitions, 16)
	o.MaxPending = cmp.Or(o.MaxPending, 50_000)
	return o
}

func (o Options) validate() error {
	switch {
	case len(o.Prefix) > maxPrefixLen || strings.ContainsAny(o.Prefix, "{}"):
		return fmt.Errorf("Options.Prefix is %q, must be at most %d bytes with no braces", o.Prefix, maxPrefixLen)
	case o.Timeout < 0 || o.Timeout > maxDuration:
		return fmt.Errorf("Options.Timeout is %v, must be from 1ms to %v", o.Timeout, maxDuration)
	case o.Timeout < limits.MinDuration:
		return limits.TooShort("Options.Timeout", o.Timeout)
	case o.Lease < minLease || o.Lease > maxDuration:
		return fmt.Errorf("Options.Lease is %v, must be from %v to %v", o.Lease, minLease, maxDuration)
	case o.Partitions < 1 || o.Partitions > maxPartitions:
		return fmt.Errorf("Options.Partitions is %d, must be from 1 to %d", o.Partitions, maxPartitions)
	case o.MaxPending < 0:
		return fmt.Errorf("Options.MaxPending is %d, must not be negative", o.MaxPending)
	}
	return nil
}
