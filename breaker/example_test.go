package breaker_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"time"

	"github.com/sluice/sluice/breaker"
	"github.com/sluice/sluice/core"
)

func Example() {
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusBadGateway)
	}))
	defer upstream.Close()

	client := breaker.MustNewClient(breaker.Config{Failures: 2})
	for range 3 {
		resp, err := client.Get(upstream.URL)
		if open, ok := errors.AsType[*breaker.OpenError](err); ok {
			fmt.Println("not called; next probe in", open.RetryAfter.Round(10*time.Second))
			continue
		} else if err != nil {
			log.Print(err)
			return
		}
		resp.Body.Close()
		fmt.Println(resp.Status)
	}
	// Output:
	// 502 Bad Gateway
	// 502 Bad Gateway
	// not called; next probe in 10s
}

func ExampleWrap() {
	client, err := breaker.Wrap(&http.Client{Timeout: 30 * time.Second}, breaker.Config{
		Retries:     2,
		MaxInFlight: 100,
		Limiter:     core.MustNew(core.Config{Policy: core.Policy{core.LeakyBucket(50, time.Second)}}),
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(client.Timeout)
	// Output: 30s
}

func ExamplePeek() {
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"code":"INTERNAL"}`)
	}))
	defer upstream.Close()

	client := breaker.MustNewClient(breaker.Config{
		IsFailure: func(resp *http.Response, err error) bool {
			return breaker.DefaultIsFailure(resp, err) ||
				bytes.Contains(breaker.Peek(resp, 256), []byte(`"code":"INTERNAL"`))
		},
	})
	resp, err := client.Get(upstream.URL)
	if err != nil {
		log.Print(err)
		return
	}
	defer resp.Body.Close()
	body, _ := io.ReadAll(resp.Body)
	fmt.Printf("%s %s, failures: %d\n", resp.Status, body, breaker.TransportOf(client).Totals().Failures)
	// Output: 200 OK {"code":"INTERNAL"}, failures: 1
}

func ExampleTransport_ForceOpen() {
	client := breaker.MustNewClient(breaker.Config{
		Fallback: func(*http.Request, error) (*http.Response, error) {
			return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader("[]"))}, nil
		},
		OnStateChange: func(key string, from, to breaker.State) { fmt.Println(key, from, "->", to) },
	})
	transport := breaker.TransportOf(client)
	if err := transport.ForceOpen("https://recommendations.example"); err != nil {
		log.Fatal(err)
	}

	resp, err := client.Get("https://recommendations.example/for/alice")
	if err != nil {
		log.Fatal(err)
	}
	defer resp.Body.Close()
	body, _ := io.ReadAll(resp.Body)
	fmt.Printf("fallback: %s\n", body)
	for _, c := range transport.Circuits() {
		fmt.Printf("%s is %v, refusals: %d\n", c.Key, c.State, c.Refusals)
	}
	// Output:
	// https://recommendations.example closed -> open
	// fallback: []
	// https://recommendations.example is open, refusals: 1
}
