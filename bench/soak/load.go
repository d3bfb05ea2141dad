package main

import (
	"context"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"time"
)

const (
	clients  = 16
	regulars = 20 // keys that come again and again
)

// startLoad starts everything that goes on until ctx ends.
func (w *world) startLoad(ctx context.Context, load *sync.WaitGroup) {
	repeat := func(pause time.Duration, step func(n int)) {
		load.Go(func() {
			for n := 1; ctx.Err() == nil; n++ {
				step(n)
				time.Sleep(pause)
			}
		})
	}
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: clients}}
	for range clients {
		repeat(2*time.Millisecond, func(int) { w.call(ctx, client) })
	}
	for _, r := range w.replicas {
		load.Go(func() { r.set.Watch(ctx) })
	}
	// A failure in these two shows as too few reloads, or as a race.
	repeat(1500*time.Millisecond, func(n int) { _ = w.writeRules(n) })
	repeat(200*time.Millisecond, func(int) { _, _ = w.registry.Gather() })
	repeat(500*time.Millisecond, w.look)
}

// look does what an operator would: it reads the admin page, searches it for a client, and asks what is limited.
func (w *world) look(n int) {
	search := httptest.NewRequest(http.MethodPost, "/", strings.NewReader("do=lookup&q="+strconv.Itoa(n%regulars)))
	search.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	found, page := httptest.NewRecorder(), httptest.NewRecorder()
	if w.admin.ServeHTTP(found, search); found.Code == http.StatusSeeOther {
		if w.admin.ServeHTTP(page, httptest.NewRequest(http.MethodGet, "/"+strings.TrimLeft(found.Header().Get("Location"), "./"), nil)); page.Code == http.StatusOK {
			w.pages.Add(1)
		}
	}
	for _, r := range w.replicas {
		w.limitedRoutes.Add(int64(len(r.shedder.Stats().Limited())))
	}
}

// call makes one request, with a key that is new half the time. One client in ten hangs up early.
func (w *world) call(ctx context.Context, client *http.Client) {
	patience, key := 5*time.Second, rand.Int()
	if rand.N(10) == 0 {
		patience = rand.N(10 * time.Millisecond)
		w.hangUps.Add(1)
	}
	if rand.N(2) == 0 {
		key %= regulars
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if get(ctx, client, w.replicas[rand.N(2)].server.URL+routes[rand.N(len(routes))], strconv.Itoa(key)) == nil {
		w.answers.Add(1)
	}
}

func get(ctx context.Context, client *http.Client, url, key string) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	req.Header.Set("Key", key)
	resp, err := client.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	_, err = io.Copy(io.Discard, resp.Body)
	return err
}
