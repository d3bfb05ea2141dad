package rules_test

import (
	"fmt"
	"net/http"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"go.uber.org/goleak"

	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/ops/rules"
)

func TestUsageCarriesOver(t *testing.T) {
	s := start(t, one("limit: 2/hour"))
	s.expect("/", 200, 200, 429)
	s.reload("rules:\n  - {name: first, limit: unlimited}\n  - {name: api, limit: 3/hour}")
	s.expect("/", 200, 429)
	s.reload("rules: {name: renamed, limit: 3/hour}")
	s.expect("/", 200)
}

func TestARuleThatComesBackHasItsUsage(t *testing.T) {
	watch(t, one("limit: 1/day"), func(_ *testing.T, s *service) {
		s.expect("/", 200, 429)
		s.reload("rules: []")
		s.expect("/", 200)
		s.reload(one("limit: 1/day"))
		s.expect("/", 429)

		s.reload("rules: []")
		time.Sleep(11 * time.Minute)
		s.reload(one("limit: 1/day"))
		s.expect("/", 200)
	})
}

func TestHeldPermitsAndWaitersCarryOver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := start(t, one("limit: concurrent 1 queue 1"))
		var running atomic.Int32
		finish := make(chan struct{})
		s.handle(func(_ http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/slow" {
				running.Add(1)
				<-finish
			}
		})
		go s.get("/slow")
		go s.get("/slow")
		synctest.Wait()

		s.reload(one("limit: concurrent 2 queue 1")) // neither the handler nor the waiter holds this up
		if synctest.Wait(); running.Load() != 2 {
			t.Fatalf("%d running, want the waiter let in too", running.Load())
		}
		s.reload(one("limit: concurrent 2"))
		s.expect("/", 429)
		close(finish)
		synctest.Wait()
		s.expect("/", 200)
	})
}

// Both files refuse /beta and admit the rest, with different rules. Any mix of the two does not.
func TestARequestSeesOneFileOrTheOther(t *testing.T) {
	var files [2]string
	for i := range files {
		var text strings.Builder
		text.WriteString("rules:\n")
		for rule := range 40 {
			if rule == i*39 {
				fmt.Fprintf(&text, "  - {name: r%d, limit: blocked, match: {routes: /beta}}\n", rule)
			} else {
				fmt.Fprintf(&text, "  - {name: r%d, limit: %d000000/s, ratelimit_headers: none}\n", rule, i+1)
			}
		}
		files[i] = text.String()
	}
	s := start(t, files[0])
	var done atomic.Bool
	var clients sync.WaitGroup
	defer clients.Wait()
	defer done.Store(true)
	for path, want := range map[string]int{"/beta": 429, "/": 200} {
		clients.Go(func() {
			for ; !done.Load(); runtime.Gosched() {
				if got := s.get(path).Code; got != want {
					t.Errorf("%s: status %d, want %d", path, got, want)
					return
				}
			}
		})
	}
	for i := range 100 {
		s.reload(files[(i+1)%2])
	}
}

func TestReloadsLeakNothing(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	s := start(t, open)
	var limiters []weak.Pointer[core.Limiter]
	for i := range 100 {
		name := fmt.Sprint("r", i)
		s.reload("rules: {limit: 1/hour, name: " + name + "}")
		s.expect("/", 200, 429)
		limiters = append(limiters, weak.Make(s.set.Limiter(name)))
	}
	for range 3 { // a sync.Pool lets go on the second
		runtime.GC()
	}
	for i, limiter := range limiters[:98] {
		if limiter.Value() != nil {
			t.Fatalf("the limiter of file %d is still in memory", i)
		}
	}
	s.expect("/", 429)
}

func TestReloadNeverWaitsForARequestThatPanicked(t *testing.T) {
	s := startAt(t, tempFile(t, shut), rules.Options{Observe: func(core.Event) { panic("in Observe") }})
	func() {
		defer func() { _ = recover() }()
		s.get("/")
		t.Error("Observe was not called")
	}()
	s.reload(open)
	s.expect("/", 200)
}
