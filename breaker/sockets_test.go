package breaker_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"time"

	"github.com/sluice/sluice/breaker"
)

// A wire is a rig whose upstream is a real server on the loopback interface.
type wire struct {
	*rig
	server *httptest.Server
	conns  atomic.Int64
}

func newWire(t *testing.T, http2 bool, cfg breaker.Config, handler http.HandlerFunc) *wire {
	w := &wire{rig: &rig{T: t}}
	w.server = httptest.NewUnstartedServer(http.HandlerFunc(func(rw http.ResponseWriter, req *http.Request) {
		w.arrived.Add(1)
		if req.ProtoAtLeast(2, 0) != http2 {
			t.Errorf("the request came over %s", req.Proto)
		}
		handler(rw, req)
	}))
	w.server.Config.ErrorLog = log.New(io.Discard, "", 0)
	w.server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			w.conns.Add(1)
		}
	}
	if w.server.EnableHTTP2 = http2; http2 {
		w.server.StartTLS()
	} else {
		w.server.Start()
	}
	t.Cleanup(w.server.Close)
	w.use(must(breaker.Wrap(w.server.Client(), cfg)))
	return w
}

func overBothProtocols(t *testing.T, cfg breaker.Config, handler http.HandlerFunc, test func(*wire)) {
	for name, http2 := range map[string]bool{"HTTP1": false, "HTTP2": true} {
		t.Run(name, func(t *testing.T) { test(newWire(t, http2, cfg, handler)) })
	}
}

// byPath behaves as the request's path says.
func byPath(w http.ResponseWriter, req *http.Request) {
	flush := http.NewResponseController(w).Flush
	switch req.URL.Path {
	case "/down":
		_, _ = io.Copy(io.Discard, req.Body)
		http.Error(w, "down", http.StatusServiceUnavailable)
	case "/hang":
		<-req.Context().Done()
		panic(http.ErrAbortHandler)
	case "/stall":
		_ = flush()
		<-req.Context().Done()
		panic(http.ErrAbortHandler)
	case "/break":
		fmt.Fprint(w, "half")
		_ = flush()
		panic(http.ErrAbortHandler)
	case "/drop":
		panic(http.ErrAbortHandler)
	case "/late":
		_ = flush()
		time.Sleep(100 * time.Millisecond)
		fmt.Fprint(w, "late")
	case "/redirect":
		http.Redirect(w, req, req.URL.Query().Get("to"), http.StatusTemporaryRedirect)
	default:
		body, _ := io.ReadAll(req.Body)
		fmt.Fprintf(w, "got %q", body)
	}
}

func TestWireTripsAndRecovers(t *testing.T) {
	for _, path := range []string{"/down", "/break", "/drop"} {
		t.Run(path, func(t *testing.T) {
			overBothProtocols(t, breaker.Config{OpenFor: 20 * time.Millisecond}, byPath, func(w *wire) {
				for range 5 {
					w.get(w.server.URL + path)
				}
				tripped := w.circuit(w.server.URL)
				equal(w.T, "tripped", tripped.State != breaker.Closed, true)
				time.Sleep(tripped.TimeLeft)
				w.wantStatus(w.get(w.server.URL), 200)
				equal(w.T, "state", w.circuit(w.server.URL).State, breaker.Closed)
				w.wantTotals(breaker.Counts{Successes: 1, Failures: 5})
			})
		})
	}
}

func TestWireServerGone(t *testing.T) {
	overBothProtocols(t, breaker.Config{OpenFor: time.Hour}, byPath, func(w *wire) {
		w.server.Close()
		for range 5 {
			w.get(w.server.URL)
		}
		w.wantError(w.get(w.server.URL), breaker.ErrOpen)
	})
}

func TestWireTimeouts(t *testing.T) {
	const soon = 30 * time.Millisecond
	overBothProtocols(t, breaker.Config{Timeout: soon}, byPath, func(w *wire) {
		equal(w.T, "Timeout()", isTimeout(w.get(w.server.URL+"/hang").err), true)
		w.wantTotals(breaker.Counts{Failures: 1})
	})
	overBothProtocols(t, breaker.Config{}, byPath, func(w *wire) {
		// Long enough to be overdue, however slow the machine.
		w.client.Timeout = 500*time.Millisecond + 10*w.get(w.server.URL).took
		for _, path := range []string{"/hang", "/stall"} {
			equal(w.T, "Timeout() of "+path, isTimeout(w.get(w.server.URL+path).err), true)
		}
		w.wantTotals(breaker.Counts{Successes: 1, Failures: 2})
	})
}

func TestWireCancellation(t *testing.T) {
	overBothProtocols(t, breaker.Config{}, byPath, func(w *wire) {
		together(20, func() { w.getAndCancel(20*time.Millisecond, w.server.URL+"/hang") })
		w.wantTotals(breaker.Counts{})
	})
}

func TestWireLateBody(t *testing.T) {
	overBothProtocols(t, breaker.Config{}, byPath, func(w *wire) {
		equal(w.T, "body", w.get(w.server.URL+"/late").body, "late")
		w.wantTotals(breaker.Counts{Successes: 1})
	})
}

func TestWireReusesItsConnection(t *testing.T) {
	cfg := breaker.Config{Retries: 1, Backoff: 400 * time.Millisecond, MaxInFlight: 1, IsFailure: hasErrorCode}
	overBothProtocols(t, cfg, byPath, func(w *wire) {
		w.wantStatus(w.do(request(w.Context(), "PUT", w.server.URL+"/down", strings.NewReader("payload"))), 503)
		for _, method := range []string{"GET", "HEAD", "POST"} {
			w.wantStatus(w.do(request(w.Context(), method, w.server.URL, nil)), 200)
		}
		w.wantArrived(5)
		equal(w.T, "connections", w.conns.Load(), 1)
	})
}

func TestWireRedirectUsesEachHopsCircuit(t *testing.T) {
	overBothProtocols(t, breaker.Config{MaxInFlight: 1, Failures: 1, OpenFor: time.Hour}, byPath, func(w *wire) {
		redirect := w.server.URL + "/redirect?to="
		got := w.do(request(w.Context(), "POST", redirect+"/echo", strings.NewReader("payload")))
		equal(w.T, "body", got.body, `got "payload"`)

		other := httptest.NewServer(http.HandlerFunc(byPath))
		defer other.Close()
		w.wantStatus(w.get(redirect+other.URL+"/down"), 503)
		w.wantError(w.get(redirect+other.URL), breaker.ErrOpen)
		w.wantStatus(w.get(w.server.URL), 200)
	})
}

func TestWireMalformedRequestsAreNotCounted(t *testing.T) {
	overBothProtocols(t, breaker.Config{Retries: 1}, byPath, func(w *wire) {
		spoilers := map[string]func(*http.Request){
			"header":         func(req *http.Request) { req.Header.Set("X-Name", "a\nb") },
			"trailer":        func(req *http.Request) { req.Trailer = http.Header{"X-Name": {"a\nb"}} },
			"scheme":         func(req *http.Request) { req.URL.Scheme = "gopher" },
			"no host":        func(req *http.Request) { req.URL.Host = "" },
			"odd Host":       func(req *http.Request) { req.Host = "xn--é" },
			"trailer name":   func(req *http.Request) { req.ContentLength, req.Trailer = -1, http.Header{"Content-Length": nil} },
			"long upload":    func(req *http.Request) { req.ContentLength, req.GetBody = 2, nil },
			"length":         func(req *http.Request) { req.ContentLength = 2 },
			"failing upload": func(req *http.Request) { req.Body, req.GetBody = io.NopCloser(iotest.ErrReader(errReset)), nil },
		}
		if w.server.EnableHTTP2 {
			spoilers["upgrade"] = func(req *http.Request) { req.Header.Set("Upgrade", "other") }
			spoilers["host"] = func(req *http.Request) { req.Host = "a b" }
			spoilers["huge header"] = func(req *http.Request) { req.Header.Set("X-Name", strings.Repeat("x", 2<<20)) }
		} else {
			spoilers["method"] = func(req *http.Request) { req.Method = "G T" }
			spoilers["query"] = func(req *http.Request) { req.URL.RawQuery = "a\nb" }
		}
		for name, spoil := range spoilers {
			w.wantStatus(w.get(w.server.URL), 200) // so that the server's settings are known
			req := request(w.Context(), "PUT", w.server.URL, strings.NewReader("payload"))
			spoil(req)
			got := w.do(req)
			if totals := w.Totals(); totals.Failures+totals.Retries > 0 || got.err == nil && name != "length" && name != "long upload" {
				w.Fatalf("%s: got error %v and totals %+v, want an error that is not counted", name, got.err, totals)
			}
		}
	})
}

func TestWireHugeUploadIsNeitherBufferedNorRetried(t *testing.T) {
	const size = 1 << 30
	var received atomic.Int64
	w := newWire(t, false, breaker.Config{Retries: 3}, func(w http.ResponseWriter, req *http.Request) {
		buffer := make([]byte, 1<<20)
		received.Add(must(io.CopyBuffer(struct{ io.Writer }{io.Discard}, req.Body, buffer)))
		w.WriteHeader(http.StatusServiceUnavailable)
	})
	endless := readerFunc(func(p []byte) (int, error) { return len(p), nil })
	req := request(t.Context(), "PUT", w.server.URL, io.LimitReader(endless, size))
	req.ContentLength = size

	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	w.wantStatus(w.do(req), 503)
	runtime.ReadMemStats(&after)
	equal(t, "bytes received", received.Load(), size)
	w.wantArrived(1)
	if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 16<<20 {
		t.Errorf("allocated %d bytes", allocated)
	}
}

// shout upgrades the connection, and once the client has stopped writing says it all back in capitals.
func shout(w http.ResponseWriter, _ *http.Request) {
	conn, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		panic(err)
	}
	defer conn.Close()
	fmt.Fprint(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: shout\r\n\r\nready\n")
	heard, _ := io.ReadAll(buffered)
	fmt.Fprint(conn, strings.ToUpper(string(heard)))
}

func converse(t *testing.T, client *http.Client, url string, meanwhile func()) {
	req := request(context.Background(), "GET", url, nil)
	req.Header = http.Header{"Connection": {"Upgrade"}, "Upgrade": {"shout"}}
	resp, err := client.Do(req)
	equal(t, "error", err, nil)
	defer resp.Body.Close()
	conn := resp.Body.(interface {
		io.ReadWriter
		CloseWrite() error
	})
	lines := bufio.NewReader(conn)
	equal(t, "greeting", must(lines.ReadString('\n')), "ready\n")
	meanwhile()
	fmt.Fprint(conn, "hello")
	equal(t, "CloseWrite", conn.CloseWrite(), nil)
	equal(t, "answer", string(must(io.ReadAll(lines))), "HELLO")
}

func TestWireUpgrade(t *testing.T) {
	w := newWire(t, false, breaker.Config{MaxInFlight: 1, IsFailure: hasErrorCode}, shout)
	busy := func() { w.wantError(w.get(w.server.URL), breaker.ErrBusy) }
	converse(t, w.client, w.server.URL, busy)

	proxy := httputil.NewSingleHostReverseProxy(must(url.Parse(w.server.URL)))
	proxy.Transport = w.Transport
	front := httptest.NewServer(proxy)
	defer front.Close()
	converse(t, front.Client(), front.URL, busy)
	for w.Totals().Successes < 2 { // the proxy closes its side on a goroutine of its own
		time.Sleep(time.Millisecond)
	}
	w.wantTotals(breaker.Counts{Successes: 2, Refusals: 2})
}

func TestWireLostConnectionIsOneFailureInARow(t *testing.T) {
	w := newWire(t, true, breaker.Config{}, byPath)
	w.wantStatus(w.get(w.server.URL), 200)
	go func() {
		for w.arrived.Load() < 1+30 {
			time.Sleep(time.Millisecond)
		}
		w.server.CloseClientConnections()
	}()
	together(15, func() {
		var wg sync.WaitGroup
		defer wg.Wait()
		wg.Go(func() { w.get(w.server.URL + "/hang") })
		w.get(w.server.URL + "/stall")
	})
	w.wantStatus(w.get(w.server.URL), 200)
	w.wantTotals(breaker.Counts{Successes: 2, Failures: 30})
}

func TestWireEmptyBodiesNeedNoClosing(t *testing.T) {
	noContent := func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) }
	overBothProtocols(t, breaker.Config{MaxInFlight: 1}, noContent, func(w *wire) {
		for range 20 {
			w.hold(w.server.URL)
		}
		w.wantTotals(breaker.Counts{Successes: 20})
	})
}
