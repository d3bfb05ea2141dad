package core_test

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sluice/sluice/core"
)

// A backend is a pool of ten workers whose work can be made slower.
type backend struct {
	workers chan struct{}
	time    atomic.Int64
}

func newBackend() *backend {
	b := &backend{workers: make(chan struct{}, 10)}
	b.time.Store(int64(20 * time.Millisecond))
	return b
}

func (b *backend) work() {
	b.workers <- struct{}{}
	time.Sleep(time.Duration(b.time.Load()))
	<-b.workers
}

// offer starts 200 pieces of work a second for so long, from callers that wait a second, and returns the
// share that was done in time.
func offer(s *core.Shedder, work core.Work, length time.Duration, do func()) float64 {
	const gap = 5 * time.Millisecond
	var done atomic.Int64
	var callers sync.WaitGroup
	for range length / gap {
		callers.Go(func() {
			ctx, cancel := context.WithTimeout(context.Background(), time.Second)
			defer cancel()
			if permit, err := s.AcquireFor(ctx, work); err == nil {
				defer permit.Release()
				if do(); ctx.Err() == nil {
					done.Add(1)
				}
			}
		})
		time.Sleep(gap)
	}
	callers.Wait()
	return float64(done.Load()) / float64(length/gap)
}

func TestStatsAndEventsNameOnlyTheSickRoute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var refusals sync.Map
		s := core.MustNewShedder(core.ShedderConfig{Observe: func(e core.Event) { refusals.Store(e.Route+" by "+e.Key, true) }})
		db := newBackend()
		var routes sync.WaitGroup
		routes.Go(func() { offer(s, core.Work{Route: "query", Key: "ann"}, 50*time.Second, db.work) })
		routes.Go(func() {
			if served := offer(s, core.Work{Route: "cached"}, 50*time.Second, func() { time.Sleep(time.Millisecond) }); served != 1 {
				t.Errorf("%.3f of the healthy route's requests were served", served)
			}
		})
		time.Sleep(5 * time.Second)
		if got := s.Stats(); got.Limit != 0 || got.Limited() != nil {
			t.Errorf("in good health, the limit is %d and the limited routes are %+v", got.Limit, got.Limited())
		}

		db.time.Store(int64(200 * time.Millisecond))
		time.Sleep(35 * time.Second)
		stats := s.Stats()
		if l := stats.Limited(); len(l) != 1 || l[0].Route != "query" || l[0].Limit != stats.Limit || l[0].Limit < 10 || l[0].Limit > 20 || l[0].Refused == 0 {
			t.Errorf("the limit is %d, and the limited routes are %+v", stats.Limit, l)
		}

		db.time.Store(int64(20 * time.Millisecond))
		routes.Wait()
		if got := s.Stats().Limited(); got != nil {
			t.Errorf("after the trouble, the limited routes are %+v", got)
		}
		for refusal := range refusals.Range {
			if refusal != "query by ann" {
				t.Errorf("refused %v", refusal)
			}
		}
	})
}

func TestARouteRecoversWhileItsOldRequestsStillHang(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, work := core.MustNewShedder(core.ShedderConfig{}), core.Work{Route: "third party"}
		quick := func() { time.Sleep(50 * time.Millisecond) }
		offer(s, work, 5*time.Second, quick)

		var hung sync.WaitGroup
		hung.Go(func() { offer(s, work, time.Minute, func() { time.Sleep(time.Hour) }) })
		time.Sleep(time.Minute)
		if got := s.Stats().InFlight; got > 150 {
			t.Errorf("%d of 12,000 requests hang", got)
		}
		offer(s, work, 9*time.Second, quick) // and a second for the last callers to end
		if served := offer(s, work, 5*time.Second, quick); served != 1 {
			t.Errorf("ten seconds after its recovery, %.3f of the route's requests were served", served)
		}
		hung.Wait()
	})
}

func TestPausedWorkOfAQuietRouteHoldsNoSlotsOfItsGroup(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, db := core.MustNewShedder(core.ShedderConfig{}), newBackend()
		query, upload := core.Work{Route: "query"}, core.Work{Route: "upload", Priority: core.PriorityHigh}
		var callers sync.WaitGroup
		callers.Go(func() { offer(s, upload, 20*time.Second, db.work) })
		callers.Go(func() { offer(s, query, 22*time.Second, db.work) })
		time.Sleep(5 * time.Second)
		db.time.Store(int64(100 * time.Millisecond))
		time.Sleep(15 * time.Second)

		for range 30 { // the route's last requests, whose clients stall
			callers.Go(func() {
				if permit, err := s.AcquireFor(t.Context(), upload); err == nil {
					defer permit.Release()
					permit.Pause()
					time.Sleep(time.Minute)
				}
			})
		}
		time.Sleep(2 * time.Second)
		if served := offer(s, query, 10*time.Second, db.work); served < 0.45 {
			t.Errorf("%.3f of the other route's requests were served, of 0.5 possible", served)
		}
		callers.Wait()
	})
}

func TestWorkThatPausesAgainAndAgainHoldsNoSlots(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, db := core.MustNewShedder(core.ShedderConfig{}), newBackend()
		var callers sync.WaitGroup
		callers.Go(func() { offer(s, core.Work{}, 20*time.Second, db.work) })
		time.Sleep(5 * time.Second)
		db.time.Store(int64(100 * time.Millisecond))
		time.Sleep(15 * time.Second)

		for range 30 { // uploads that bring a little every 20 ms
			callers.Go(func() {
				if permit, err := s.AcquireFor(t.Context(), core.Work{Key: "slow line"}); err == nil {
					defer permit.Release()
					for range 600 {
						permit.Pause()
						time.Sleep(20 * time.Millisecond)
						permit.Resume()
					}
				}
			})
		}
		if served := offer(s, core.Work{}, 10*time.Second, db.work); served < 0.45 {
			t.Errorf("%.3f of the other requests were served, of 0.5 possible", served)
		}
		callers.Wait()
	})
}

func TestAClientThatHangsUpEarlyGetsNoHealthyRouteLimited(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, slow := core.MustNewShedder(core.ShedderConfig{}), func() { time.Sleep(300 * time.Millisecond) }
		offer(s, core.Work{}, 5*time.Second, slow)
		var hasty sync.WaitGroup
		hasty.Go(func() {
			for range 20_000 {
				hasty.Go(func() {
					ctx, cancel := context.WithTimeout(t.Context(), 120*time.Millisecond)
					defer cancel()
					permit, _ := s.AcquireFor(ctx, core.Work{Key: "hasty"})
					<-ctx.Done()
					permit.Fail()
					permit.Release()
				})
				time.Sleep(time.Second / 2000)
			}
		})
		if served := offer(s, core.Work{}, 9*time.Second, slow); served != 1 || s.Stats().Limit != 0 {
			t.Errorf("%.3f were served; stats are %+v", served, s.Stats())
		}
		hasty.Wait()
	})
}

func TestAFreeSlotGoesToTheKeyWithTheFewestInFlight(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := core.MustNewShedder(core.ShedderConfig{Max: 3})
		releases := []func(){occupy(t, s), occupy(t, s), occupy(t, s)}
		order := make(chan string, 5)
		var callers sync.WaitGroup
		for _, key := range []string{"flood", "flood", "flood", "ann", "bob"} {
			callers.Go(func() {
				permit, _ := s.AcquireFor(t.Context(), core.Work{Key: key})
				defer permit.Release()
				order <- key
				time.Sleep(time.Second)
			})
			time.Sleep(time.Millisecond)
		}
		for _, release := range releases {
			release()
			synctest.Wait()
		}
		if got, want := []string{<-order, <-order, <-order}, []string{"flood", "ann", "bob"}; !slices.Equal(got, want) {
			t.Errorf("served %q, want %q", got, want)
		}
		callers.Wait()
	})
}

func TestShedderMemoryIsBoundedWhateverRoutesAndKeysCome(t *testing.T) {
	heap := func() int64 {
		var m runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&m)
		return int64(m.HeapAlloc)
	}
	synctest.Test(t, func(t *testing.T) {
		s, long, before := core.MustNewShedder(core.ShedderConfig{Max: 1, MaxWait: time.Millisecond}), strings.Repeat("x", 1000), heap()
		for i := range 20_000 {
			work := core.Work{Route: fmt.Sprint(i, long), Key: fmt.Sprint(i, long)}
			permit, _ := s.AcquireFor(t.Context(), work)
			if _, err := s.AcquireFor(t.Context(), work); err == nil {
				t.Fatal("admitted past Max")
			}
			permit.Release()
		}
		if grown := heap() - before; grown > 5<<20 {
			t.Errorf("40 MB of routes and keys left %d bytes behind", grown)
		}

		// A route that comes later is told apart once the invented ones have been idle for a while.
		time.Sleep(2 * time.Minute)
		offer(s, core.Work{Route: "real"}, time.Second, func() { time.Sleep(time.Millisecond) })
		offer(s, core.Work{Route: "real"}, 5*time.Second, func() { time.Sleep(100 * time.Millisecond) })
		if l := s.Stats().Limited(); len(l) != 1 || l[0].Route != "real" {
			t.Errorf("the limited routes are %+v", l)
		}
	})
}
