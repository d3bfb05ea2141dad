package redisstore_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/core/redisstore"
	"github.com/sluice/sluice/internal/redistest"
)

func TestALostReplyIsChargedOnceAndIsNoOutage(t *testing.T) {
	t.Parallel()
	for _, lose := range []func(*redistest.Proxy){(*redistest.Proxy).CutNextReply, (*redistest.Proxy).SwallowNextReply} {
		server := redistest.Must(t, redistest.Start)
		proxy := proxyTo(t, server)
		r := join(t, dial(proxy.Addr), brisk, core.PerHour(10), core.Semaphore(1))
		must(t, r.try(key))
		lose(proxy)
		must(t, r.try(key))
		must(t, r.try("next"))
		equal(t, "remaining", join(t, dial(server.Addr), patient, core.PerHour(10)).remaining(key), 8)
		join(t, dial(server.Addr), patient, core.Semaphore(1)).comesTo(key, 1)
		r.reported()
	}
}

// The server is so slow that calls time out, and yet they all count against the shared limit.
func TestABusyServerIsNoOutage(t *testing.T) {
	t.Parallel()
	server := redistest.Must(t, redistest.Start)
	proxy := proxyTo(t, server)
	limit := core.FixedWindow(1000, time.Hour)
	r, other := join(t, dial(proxy.Addr), brisk, limit), join(t, dial(server.Addr), patient, limit)
	must(t, r.try("warm-up"))
	equal(t, "admitted elsewhere", other.burst(key, 100), 100)
	proxy.Delay(brisk.Timeout / 2)
	equal(t, "admitted", r.burst(key, 800), 800)
	other.comesTo(key, 100)
	r.comesTo(key, 100)
	equal(t, "admitted of the rest", r.burst(key, 800), 100)
	r.reported()
}

func TestACancelledCallReturnsAtOnceAndIsRefunded(t *testing.T) {
	t.Parallel()
	server := redistest.Must(t, redistest.Start)
	r := join(t, dial(server.Addr), patient, core.PerHour(10), core.Semaphore(1))
	must(t, r.try(key))
	must(t, server.Freeze())
	for range 5 { // the first is sent, and the others wait behind it
		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		_, err := r.Acquire(ctx, core.Request{Key: key})
		cancel()
		equal(t, "the error", err, context.DeadlineExceeded)
	}
	must(t, server.Thaw())
	r.comesTo(key, 9)
	must(t, r.try(key))
	r.reported()
}

func TestWaitingCallsAreBounded(t *testing.T) {
	t.Parallel()
	const bound, calls = 10, 100
	server := redistest.Must(t, redistest.Start)
	r := join(t, dial(server.Addr), redisstore.Options{Timeout: patient.Timeout, MaxPending: bound}, core.PerHour(1).Burst(calls))
	must(t, server.Freeze())
	errs := make(chan error, calls)
	for range calls {
		go func() { errs <- r.try(key) }()
	}
	// At most one batch is away, and one waits.
	for range calls - 2*bound {
		equal(t, "a call is turned away", errors.Is(<-errs, core.ErrUnavailable), true)
	}
	must(t, server.Thaw())
	admitted := 0
	for range 2 * bound {
		if <-errs == nil {
			admitted++
		}
	}
	equal(t, "the waiting calls are served", admitted >= bound, true)
	equal(t, "remaining", r.remaining(key), calls-admitted)
	r.reported()
}
