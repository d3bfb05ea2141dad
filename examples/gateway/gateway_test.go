package main

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gin-gonic/gin"

	"github.com/sluice/sluice/breaker"
)

// start serves upstream behind a gateway. The function it returns makes one call and gives its status
// and Retry-After.
func start(t *testing.T, cfg breaker.Config, upstream http.HandlerFunc) func() string {
	gin.SetMode(gin.TestMode)
	back := httptest.NewServer(upstream)
	t.Cleanup(back.Close)
	gateway, err := newGateway(&url.URL{Scheme: "http", Host: back.Listener.Addr().String()}, cfg)
	if err != nil {
		t.Fatal(err)
	}
	front := httptest.NewServer(gateway)
	t.Cleanup(front.Close)
	return func() string {
		resp, err := front.Client().Get(front.URL + "/hello")
		if err != nil {
			return err.Error()
		}
		resp.Body.Close()
		return fmt.Sprintf("%d [%s]", resp.StatusCode, resp.Header.Get("Retry-After"))
	}
}

func expect(t *testing.T, call func() string, answers ...string) {
	t.Helper()
	for i, want := range answers {
		if got := call(); got != want {
			t.Fatalf("call %d: got %s, want %s", i+1, got, want)
		}
	}
}

func TestFusesAndRecovers(t *testing.T) {
	var status atomic.Int64
	call := start(t, breaker.Config{Failures: 2, OpenFor: time.Second}, func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(int(status.Load()))
	})
	status.Store(500)
	expect(t, call, "500 []", "500 []", "503 [1]")
	status.Store(200)
	time.Sleep(time.Second)
	expect(t, call, "200 []", "200 []")
}

func TestUpstreamThatHangs(t *testing.T) {
	call := start(t, breaker.Config{Timeout: 20 * time.Millisecond}, func(_ http.ResponseWriter, r *http.Request) {
		<-r.Context().Done()
	})
	expect(t, call, "504 []")
}

func TestClientsThatHangUpOnAHungUpstream(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		defer func(old http.RoundTripper) { http.DefaultTransport = old }(http.DefaultTransport)
		http.DefaultTransport = hungTransport{}
		gateway, err := newGateway(&url.URL{Scheme: "http", Host: "upstream.example"}, breaker.Config{})
		if err != nil {
			t.Fatal(err)
		}
		expect(t, func() string {
			ctx, hangUp := context.WithCancel(t.Context())
			defer time.AfterFunc(30*time.Second, hangUp).Stop()
			w := httptest.NewRecorder()
			gateway.ServeHTTP(w, httptest.NewRequestWithContext(ctx, "GET", "/hello", nil))
			return fmt.Sprint(w.Code)
		}, "499", "499", "499", "499", "499", "503")
	})
}

type hungTransport struct{}

func (hungTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	<-req.Context().Done()
	return nil, req.Context().Err()
}

func TestUpstreamThatHangsUp(t *testing.T) {
	call := start(t, breaker.Config{}, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	expect(t, call, "502 []")
}

func TestUpstreamThatIsBusy(t *testing.T) {
	arrived, leave := make(chan struct{}), make(chan struct{})
	defer close(leave)
	call := start(t, breaker.Config{MaxInFlight: 1}, func(http.ResponseWriter, *http.Request) {
		close(arrived)
		<-leave
	})
	go call()
	<-arrived
	expect(t, call, "503 [1]")
}

func TestFlakyUpstreamAlternates(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		upstream := flakyUpstream(time.Second)
		expect(t, func() string {
			defer time.Sleep(time.Second)
			w := httptest.NewRecorder()
			upstream(w, nil)
			return fmt.Sprint(w.Code)
		}, "200", "500", "200")
	})
}
