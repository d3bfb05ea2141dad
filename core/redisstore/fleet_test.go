package redisstore_test

import (
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/core/redisstore"
	"github.com/sluice/sluice/internal/testkit/redistest"
)

// This file runs a fleet of replicas with default options in virtual time. The script runs on a real
// server, and the network between them is simulated.

// A fault is what the network does to a call.
type fault int32

const (
	healthy      fault = iota
	unreachable        // it fails at once, unsent
	requestsLost       // it never arrives, and fails at the client's read timeout
	repliesLost        // it arrives, and fails likewise
	repliesCut         // it arrives, and the connection closes
	slow               // its reply comes 30 to 50 ms after Options.Timeout
	frozen             // it arrives when the fault is over
	faults
)

const readTimeout = 3 * time.Second

// A link is one replica's network.
type link struct {
	fault     atomic.Int32
	roundTrip atomic.Int64
	calls     atomic.Int64
	flying    atomic.Int64
	ended     context.Context
}

func (l *link) set(f fault) { l.fault.Store(int32(f)) }

func (l *link) sleep(d time.Duration) {
	select {
	case <-time.After(d):
	case <-l.ended.Done():
	}
}

func (l *link) carry(ctx context.Context, cmds []redis.Cmder, send redis.ProcessPipelineHook) (err error) {
	n, oneWay := l.calls.Add(1), time.Duration(l.roundTrip.Load())/2
	l.flying.Add(1)
	defer l.flying.Add(-1)
	l.sleep(oneWay)
	for fault(l.fault.Load()) == frozen && l.ended.Err() == nil {
		l.sleep(10 * time.Millisecond)
	}
	f := fault(l.fault.Load())
	if f != unreachable && f != requestsLost {
		err = send(context.WithoutCancel(ctx), cmds)
	}
	switch f {
	case healthy, frozen:
		l.sleep(oneWay)
		return err
	case slow:
		l.sleep(time.Duration(130+n*7%21) * time.Millisecond)
		return err
	case unreachable:
		err = errors.New("connection refused")
	case repliesCut:
		err = io.EOF
	default:
		l.sleep(readTimeout)
		err = errors.New("i/o timeout")
	}
	for _, cmd := range cmds {
		cmd.SetErr(err)
	}
	return err
}

// A member is a replica and its network.
type member struct {
	*replica
	*link
}

type fleet struct {
	t       *testing.T
	addr    string
	policy  core.Policy
	members []*member
	skew    atomic.Int64 // of Redis's clock
}

// inFleet runs the test with so many replicas, once they have counted each other.
func inFleet(t *testing.T, replicas int, policy core.Policy, test func(t *testing.T, f *fleet)) {
	server := redistest.Must(t, redistest.StartAny)
	synctest.Test(t, func(t *testing.T) {
		t.Cleanup(func() { time.Sleep(time.Second) }) // for calls that are still on their way
		f := &fleet{t: t, addr: server.Addr, policy: policy}
		for range replicas {
			f.members = append(f.members, f.start())
		}
		time.Sleep(time.Second)
		test(t, f)
	})
}

// start returns a new replica, 2 ms from Redis.
func (f *fleet) start() *member {
	l := &link{ended: f.t.Context()}
	l.roundTrip.Store(int64(2 * time.Millisecond))
	client := dialVirtual(f.addr, aroundScripts(l.carry), virtualClock(func() time.Duration { return time.Duration(f.skew.Load()) }))
	return &member{join(f.t, client, redisstore.Options{}, f.policy...), l}
}

func (f *fleet) set(fault fault) {
	for _, m := range f.members {
		m.set(fault)
	}
}

// heal ends every fault, and waits until all is reported.
func (f *fleet) heal() {
	f.set(healthy)
	time.Sleep(readTimeout + time.Second)
}

// spread makes so many calls on each replica, one after another, and returns how many are admitted.
func (f *fleet) spread(key string, calls int) int {
	var admitted atomic.Int64
	var wg sync.WaitGroup
	for _, m := range f.members {
		wg.Go(func() { admitted.Add(int64(m.inTurn(key, calls))) })
	}
	wg.Wait()
	return int(admitted.Load())
}

// inTurn makes the calls one after another, and returns how many are admitted.
func (r *replica) inTurn(key string, calls int) (admitted int) {
	for range calls {
		if r.Allow(r.t.Context(), key) {
			admitted++
		}
	}
	return admitted
}
