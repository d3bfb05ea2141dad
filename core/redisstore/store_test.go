package redisstore_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"
	"weak"

	"go.uber.org/goleak"

	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/core/redisstore"
	"github.com/sluice/sluice/internal/testkit/redistest"
)

func TestBadOptionsAreNamed(t *testing.T) {
	client := dial(redistest.Must(t, redistest.StartMini).Addr)
	defer client.Close()
	for want, opts := range map[string]redisstore.Options{
		`Options.Prefix is "{a}"`:    {Prefix: "{a}"},
		"Options.Timeout is -1s":     {Timeout: -time.Second},
		"write 5*time.Second":        {Timeout: 5},
		"Options.Lease is 1ms":       {Lease: time.Millisecond},
		"Options.Partitions is 5000": {Partitions: 5000},
		"Options.MaxPending is -1":   {MaxPending: -1},
	} {
		func() {
			defer func() {
				if got := fmt.Sprint(recover()); !strings.Contains(got, want) {
					t.Errorf("the panic is %q, want %q in it", got, want)
				}
			}()
			redisstore.New(client, opts)
		}()
	}
}

func TestANilStoreIsNamed(t *testing.T) {
	_, err := core.New(core.Config{Name: "api", Policy: core.Policy{core.PerHour(1)}, Store: (*redisstore.Store)(nil)})
	equal(t, "the error names the field", strings.Contains(fmt.Sprint(err), "Config.Store: the *redisstore.Store is nil"), true)
}

func TestNamesAndPrefixesKeepLimitsApart(t *testing.T) {
	server := redistest.Must(t, redistest.StartAny)
	other := patient
	other.Prefix = "staging"
	a, b := join(t, dial(server.Addr), patient, core.PerHour(1)), join(t, dial(server.Addr), other, core.PerHour(1))
	c := core.MustNew(core.Config{Name: "{login}", Policy: core.Policy{core.PerHour(1)}, Store: a.store})
	for _, want := range []bool{true, false} {
		for _, l := range []*core.Limiter{a.Limiter, b.Limiter, c} {
			equal(t, "Allow", l.Allow(t.Context(), key), want)
		}
	}
}

func TestADroppedLimiterIsCollected(t *testing.T) {
	opts := patient
	opts.Lease = 300 * time.Millisecond
	store := join(t, dial(redistest.Must(t, redistest.StartAny).Addr), opts, core.PerHour(1)).store
	limiter := core.MustNew(core.Config{Name: "old", Policy: core.Policy{core.Semaphore(1)}, Store: store})
	equal(t, "Allow", limiter.Allow(t.Context(), key), true)
	dropped := weak.Make(limiter)
	eventually(t, "the limiter to be collected", func() bool {
		runtime.GC()
		return dropped.Value() == nil
	})
}

func TestCloseInAnOutageLeavesNoGoroutine(t *testing.T) {
	server := redistest.Must(t, redistest.Start)
	before := goleak.IgnoreCurrent()
	client := dial(server.Addr)
	r := join(t, client, patient, core.PerHour(1), core.Semaphore(1))
	r.acquire(key)
	must(t, server.Admin.ConfigSet(t.Context(), "maxmemory", "1").Err())
	r.noticesOutage()
	r.reported(core.StoreDown)
	must(t, r.store.Close())
	r.refuses()
	must(t, r.try("newcomer"))
	client.Close()
	goleak.VerifyNone(t, before)
}
