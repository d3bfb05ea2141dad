package webtest

import (
	"bufio"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/core"
)

// sendRaw sends the start of a request to a real server, and returns the response.
func sendRaw(t *testing.T, app http.Handler, request string) *bufio.Reader {
	t.Helper()
	server := httptest.NewServer(app)
	t.Cleanup(server.Close)
	conn := dial(t, server, request)
	if err := conn.SetDeadline(time.Now().Add(time.Minute)); err != nil {
		t.Fatal(err)
	}
	return bufio.NewReader(conn)
}

func TestShedHoldsNoSlotForAStream(t *testing.T) {
	for name, stream := range map[string]handler{
		"events": func(_ any, w http.ResponseWriter, r *http.Request) error {
			w.Header().Set("Content-Type", "text/event-stream; charset=utf-8")
			w.(http.Flusher).Flush()
			<-r.Context().Done()
			return nil
		},
		"upgrade": func(_ any, w http.ResponseWriter, _ *http.Request) error {
			conn, _, err := w.(http.Hijacker).Hijack()
			if err != nil {
				return err
			}
			defer conn.Close()
			_, err = io.Copy(conn, io.MultiReader(strings.NewReader("HTTP/1.1 200 OK\r\n"), conn))
			return err
		},
	} {
		t.Run(name, func(t *testing.T) {
			eachLive(t, func(t *testing.T, k kit) {
				app, shedder := k.shedding(core.ShedderConfig{Max: 1}, stream)
				for range 2 {
					response := sendRaw(t, app, "GET / HTTP/1.1\r\nHost: x\r\n\r\n")
					if line, err := response.ReadString('\n'); !strings.Contains(line, "200") || shedder.Stats().InFlight != 0 {
						t.Fatalf("got %q, %v; stats are %+v", line, err, shedder.Stats())
					}
				}
			})
		})
	}
}

func TestShedLeavesNetHTTPWorking(t *testing.T) {
	eachLive(t, func(t *testing.T, k kit) {
		app, _ := k.shedding(core.ShedderConfig{}, func(_ any, w http.ResponseWriter, _ *http.Request) error {
			if err := http.NewResponseController(w).SetWriteDeadline(time.Now().Add(time.Minute)); err != nil {
				t.Error(err)
			}
			return errDenied
		})
		// A client that awaits 100 Continue must get its refusal without sending the body.
		response := sendRaw(t, app, "POST / HTTP/1.1\r\nHost: x\r\nContent-Length: 5\r\nExpect: 100-continue\r\n\r\n")
		if line, err := response.ReadString('\n'); !strings.Contains(line, "401") {
			t.Errorf("got %q, %v", line, err)
		}
	})
}

func TestShedHoldsNoLongAnswerBackForTheBody(t *testing.T) {
	eachLive(t, func(t *testing.T, k kit) {
		app, _ := k.shedding(core.ShedderConfig{}, func(_ any, w http.ResponseWriter, _ *http.Request) error {
			w.WriteHeader(http.StatusUnauthorized)
			_, err := w.Write(make([]byte, 5000))
			return err
		})
		response := sendRaw(t, app, "POST / HTTP/1.1\r\nHost: x\r\nContent-Length: 50000000\r\n\r\n")
		if line, err := response.ReadString('\n'); !strings.Contains(line, "401") {
			t.Errorf("got %q, %v", line, err)
		}
	})
}

// A trickle is a body of so many bytes, each of which keeps the reader waiting.
type trickle struct {
	left int
	wait time.Duration
}

func (b *trickle) Read(p []byte) (int, error) {
	if b.left--; b.left < 0 {
		return 0, io.EOF
	}
	time.Sleep(b.wait)
	return copy(p, "x"), nil
}

func upload(body trickle) func() *http.Request {
	return func() *http.Request {
		fresh := body
		return httptest.NewRequest(http.MethodPost, "/", &fresh)
	}
}

func afterReading(h handler) handler {
	return func(c any, w http.ResponseWriter, r *http.Request) error {
		if _, err := io.Copy(io.Discard, r.Body); err != nil {
			return err
		}
		return h(c, w, r)
	}
}

func TestSlowUploadsDoNotTalkTheLimitDown(t *testing.T) {
	each(t, func(t *testing.T, k kit) {
		for _, body := range []trickle{{2, 200 * time.Millisecond}, {60, time.Millisecond}} {
			app, shedder := k.shedding(core.ShedderConfig{}, afterReading(working(10*time.Millisecond)))
			offer(app, 50, time.Second, call{}.request)
			var uploads sync.WaitGroup
			uploads.Go(func() { offer(app, 300, time.Second, upload(body)) })
			for range 100 {
				if expect(t, app, call{}, http.StatusOK); shedder.Stats().Limit != 0 {
					t.Errorf("with uploads of %v, stats are %+v", body, shedder.Stats())
					break
				}
			}
			uploads.Wait()
		}
	})
}

func TestSlowUploadsAreNoWayPastTheShedder(t *testing.T) {
	each(t, func(t *testing.T, k kit) {
		var queryTime atomic.Int64
		queryTime.Store(int64(100 * time.Millisecond))
		app, _ := k.shedding(core.ShedderConfig{}, afterReading(pooled(&queryTime)))
		if got := offer(app, 300, 20*time.Second, upload(trickle{1, 20 * time.Millisecond})); got < 1700 {
			t.Errorf("%d were answered in time, of 2,000 possible", got)
		}
	})
}

func TestTidyingUpASlowUploadDoesNotHideTheHandlersLatency(t *testing.T) {
	for name, tidy := range map[string]func(io.ReadCloser){
		"close": func(body io.ReadCloser) { _ = body.Close() },
		"drain": func(body io.ReadCloser) { _, _ = io.Copy(io.Discard, body) },
	} {
		t.Run(name, func(t *testing.T) {
			each(t, func(t *testing.T, k kit) {
				var queryTime atomic.Int64
				queryTime.Store(int64(100 * time.Millisecond))
				query := pooled(&queryTime)
				app, _ := k.shedding(core.ShedderConfig{}, func(c any, w http.ResponseWriter, r *http.Request) error {
					defer tidy(r.Body)
					if _, err := r.Body.Read(make([]byte, 1)); err != nil { // as a decoder does, which stops short of EOF
						return err
					}
					return query(c, w, r)
				})
				oneByte := func() *http.Request {
					r := upload(trickle{1, 20 * time.Millisecond})()
					r.ContentLength = 1
					return r
				}
				if got := offer(app, 300, 20*time.Second, oneByte); got < 1700 {
					t.Errorf("%d were answered in time, of 2,000 possible", got)
				}
			})
		})
	}
}

func TestShedHoldsTheSlotWhileASlowSourceIsCopied(t *testing.T) {
	each(t, func(t *testing.T, k kit) {
		app, shedder := k.shedding(core.ShedderConfig{}, func(_ any, w http.ResponseWriter, _ *http.Request) error {
			_, err := io.Copy(w, &trickle{3, 100 * time.Millisecond})
			return err
		})
		var client sync.WaitGroup
		client.Go(func() { expect(t, app, call{}, http.StatusOK) })
		time.Sleep(250 * time.Millisecond)
		if got := shedder.Stats(); got.InFlight != 1 {
			t.Errorf("stats are %+v", got)
		}
		client.Wait()
	})
}

// A slowReader is a client that takes a second over each write.
type slowReader struct{ *httptest.ResponseRecorder }

func (w slowReader) Write(p []byte) (int, error) {
	time.Sleep(time.Second)
	return w.ResponseRecorder.Write(p)
}

func TestShedHoldsNoSlotForASlowReader(t *testing.T) {
	each(t, func(t *testing.T, k kit) {
		app, shedder := k.shedding(core.ShedderConfig{}, func(_ any, w http.ResponseWriter, _ *http.Request) error {
			_, err := w.Write(make([]byte, 1<<16))
			return err
		})
		w := slowReader{httptest.NewRecorder()}
		var client sync.WaitGroup
		client.Go(func() { app.ServeHTTP(w, call{}.request()) })
		time.Sleep(10 * time.Millisecond)
		if got := shedder.Stats(); got.Admitted != 1 || got.InFlight != 0 {
			t.Errorf("stats are %+v", got)
		}
		if client.Wait(); w.Body.Len() != 1<<16 {
			t.Errorf("the body has %d bytes", w.Body.Len())
		}
	})
}
