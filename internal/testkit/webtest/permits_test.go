package webtest

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/core"
)

func remaining(t *testing.T, l *core.Limiter, key string) int {
	t.Helper()
	usages, err := l.Peek(t.Context(), core.Request{Key: key})
	if err != nil {
		t.Fatal(err)
	}
	return usages[0].Remaining
}

// eventually waits in real time for the key to have so much left.
func eventually(t *testing.T, l *core.Limiter, key string, want int) {
	t.Helper()
	for deadline := time.Now().Add(10 * time.Second); remaining(t, l, key) != want; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("%d remain, want %d", remaining(t, l, key), want)
		}
	}
}

func TestLaterRuleRefundsEarlier(t *testing.T) {
	each(t, func(t *testing.T, k kit) {
		everyone := limiter(core.PerHour(5))
		app := k.serve(rule{Limiter: everyone, Key: k.Const("all")}, rule{Limiter: limiter(core.PerHour(2)), Key: k.Header("User")})
		expect(t, app, with("User", "A"), 200, 200, 429, 429, 429, 429, 429, 429, 429, 429)
		expect(t, app, with("User", "B"), 200, 200)
		if got := remaining(t, everyone, "all"); got != 1 {
			t.Errorf("%d remain for everyone", got)
		}
	})
}

func TestQueuedRulesComeLast(t *testing.T) {
	each(t, func(t *testing.T, k kit) {
		app := k.serve(rule{Limiter: limiter(core.LeakyBucket(1, time.Second))}, rule{Limiter: limiter(core.PerHour(1))})
		start := time.Now()
		if expect(t, app, call{}, 200, 429); time.Since(start) > 0 {
			t.Errorf("waited %v to be refused", time.Since(start))
		}
	})
}

func TestFailuresOnly(t *testing.T) {
	each(t, func(t *testing.T, k kit) {
		var failures atomic.Int32
		login := func(c any, w http.ResponseWriter, r *http.Request) error {
			time.Sleep(time.Millisecond)
			switch r.URL.RawQuery {
			case "good":
				return ok(c, w, r)
			case "silent":
				return nil
			case "written":
				failures.Add(1)
				w.WriteHeader(http.StatusUnauthorized)
				return nil
			}
			failures.Add(1)
			return errDenied
		}
		for _, failure := range []call{{path: "?written"}, {path: "?returned"}} {
			app := k.app(login, nil, k.New(rule{Limiter: limiter(core.PerHour(3), core.Semaphore(3)), Settle: k.FailuresOnly}))
			for range 5 {
				expect(t, app, call{path: "?good"}, 200)
				expect(t, app, call{path: "?silent"}, 200)
			}
			expect(t, app, failure, 401, 401, 401, 429)

			failures.Store(0)
			failure.peer = "203.0.113.1:1"
			var wg sync.WaitGroup
			for range 100 {
				wg.Go(func() { failure.to(app) })
			}
			if wg.Wait(); failures.Load() != 3 {
				t.Errorf("%d of 100 parallel failures reached the handler", failures.Load())
			}
		}
	})
}

func TestSettleSeesTheErrorHandlersStatus(t *testing.T) {
	each(t, func(t *testing.T, k kit) {
		l, slots := limiter(core.PerHour(1000)), limiter(core.Semaphore(1))
		byStatus := func(_ any, status int) int { return status }
		app := k.app(func(any, http.ResponseWriter, *http.Request) error { return errDenied }, nil,
			k.New(rule{Limiter: l, Settle: byStatus}, rule{Limiter: slots}))
		expect(t, app, call{}, 401)
		want := 1000 - 401
		if got, free := remaining(t, l, "192.0.2.1"), remaining(t, slots, "192.0.2.1"); got != want || free != 1 {
			t.Errorf("%d remain and %d slots are free, want %d and 1", got, free, want)
		}
	})
}

func TestPanicFreesTheSlotAndKeepsTheCharge(t *testing.T) {
	each(t, func(t *testing.T, k kit) {
		slots, quota := limiter(core.Semaphore(1)), limiter(core.PerHour(5))
		rules := []rule{{Limiter: slots}, {Limiter: quota, Settle: k.FailuresOnly}}
		for _, app := range []http.Handler{
			k.app(func(any, http.ResponseWriter, *http.Request) error { panic("in the handler") }, nil, k.New(rules...)),
			k.serve(append(rules, rule{Limiter: quota, Key: func(any) string { panic("in a key") }})...),
		} {
			func() {
				defer func() {
					if recover() == nil {
						t.Error("the panic was swallowed")
					}
				}()
				call{}.to(app)
			}()
		}
		if free, left := remaining(t, slots, "192.0.2.1"), remaining(t, quota, "192.0.2.1"); free != 1 || left != 3 {
			t.Errorf("%d slots are free and %d remain, want 1 and 3", free, left)
		}
	})
}

func TestCancelledWaitIsNoSuccess(t *testing.T) {
	each(t, func(t *testing.T, k kit) {
		app := k.serve(rule{Limiter: limiter(core.LeakyBucket(1, time.Second))})
		expect(t, app, call{}, 200)
		ctx, hangUp := context.WithCancel(t.Context())
		time.AfterFunc(time.Millisecond, hangUp)
		if got := record(app, call{}.request().WithContext(ctx)).Code; got != 499 {
			t.Errorf("status %d", got)
		}
	})
}

func dial(t *testing.T, server *httptest.Server, request string) net.Conn {
	t.Helper()
	conn, err := net.Dial("tcp", server.Listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	fmt.Fprint(conn, request)
	return conn
}

func TestStreamsHoldTheirSlot(t *testing.T) {
	stream := func(_ any, w http.ResponseWriter, r *http.Request) error {
		if r.URL.RawQuery == "events" {
			w.(http.Flusher).Flush()
			<-r.Context().Done()
			return nil
		}
		conn, _, err := w.(http.Hijacker).Hijack()
		if err != nil {
			return err
		}
		defer conn.Close()
		fmt.Fprint(conn, "HTTP/1.1 101 Switching Protocols\r\n\r\n")
		_, err = io.Copy(io.Discard, conn)
		return err
	}
	eachLive(t, func(t *testing.T, k kit) {
		l := limiter(core.Semaphore(1))
		app := k.app(stream, nil, k.New(rule{Limiter: l, Key: k.Const("all"), Settle: k.FailuresOnly}))
		server := httptest.NewServer(app)
		defer server.Close()
		for _, kind := range []string{"events", "socket"} {
			conn := dial(t, server, "GET /?"+kind+" HTTP/1.1\r\nHost: h\r\n\r\n")
			if _, err := bufio.NewReader(conn).ReadString('\n'); err != nil {
				t.Fatal(err)
			}
			expectHeaders(t, call{}.to(app), "Retry-After", "1")
			conn.Close()
			eventually(t, l, "all", 1)
		}
	})
}

func TestAbandonedPostLeavesTheQueue(t *testing.T) {
	eachLive(t, func(t *testing.T, k kit) {
		left := make(chan struct{}, 1)
		l := core.MustNew(core.Config{Policy: core.Policy{core.Semaphore(1).Queue(1)}, MaxWait: 50 * time.Millisecond})
		server := httptest.NewServer(k.serve(rule{Limiter: l, Key: k.Const("all"), OnRefused: func(http.ResponseWriter, error) { left <- struct{}{} }}))
		defer server.Close()
		permit, err := l.Acquire(t.Context(), core.Request{Key: "all"})
		if err != nil {
			t.Fatal(err)
		}
		dial(t, server, "POST / HTTP/1.1\r\nHost: h\r\nContent-Length: 4\r\n\r\nbody").Close()
		select {
		case <-left:
		case <-time.After(10 * time.Second):
			t.Error("the request is still queued")
		}
		permit.Release()
		eventually(t, l, "all", 1)
	})
}

func TestASemaphoreInsideATimeoutBoundsHandlers(t *testing.T) {
	each(t, func(t *testing.T, k kit) {
		var started atomic.Int32
		app := http.TimeoutHandler(k.app(func(any, http.ResponseWriter, *http.Request) error {
			started.Add(1)
			time.Sleep(time.Minute)
			return nil
		}, nil, k.PerIP(core.Semaphore(2))), time.Second, "")
		expect(t, app, call{}, 503, 503, 429, 429)
		if time.Sleep(time.Minute); started.Load() != 2 {
			t.Errorf("%d handlers ran", started.Load())
		}
	})
}
