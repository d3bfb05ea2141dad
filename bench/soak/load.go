package main

import (
	"context"
	"io"
	"math/rand/v2"
	"net/http"
	"strconv"
	"sync"
	"time"
)

const clients = 16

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
}

// call makes one request, with a key that is new half the time. One client in ten hangs up early.
func (w *world) call(ctx context.Context, client *http.Client) {
	patience, key := 5*time.Second, rand.Int()
	if rand.N(10) == 0 {
		patience = rand.N(10 * time.Millisecond)
		w.hangUps.Add(1)
	}
	if rand.N(2) == 0 {
		key %= 20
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
