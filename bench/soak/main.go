// Soak runs everything at once on loopback, and checks that nothing leaks and no limit is exceeded.
//
//	go run -race ./soak -for 10m
//
// Two replicas, one on Gin and one on Echo, share a Redis that is in turn killed and frozen. Meanwhile keys
// and policies change, clients hang up or are banned, handlers panic, a database slows, an upstream flaps, the
// rules file is rewritten and the admin page is read. It needs redis-server.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"log/slog"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/redis/go-redis/v9/logging"

	"github.com/sluice/sluice/internal/testkit/redistest"
)

const (
	healthyFor = 4 * time.Second
	outageFor  = time.Second
	minCycles  = 4
)

func main() {
	length := flag.Duration("for", 10*time.Minute, "how long to run")
	flag.Parse()
	// Outages and broken files are expected.
	slog.SetDefault(slog.New(slog.DiscardHandler))
	logging.Disable()
	if err := soak(*length); err != nil {
		log.New(flag.CommandLine.Output(), "", 0).Fatal("soak failed: ", err)
	}
	fmt.Println("soak passed")
}

func soak(length time.Duration) error {
	redis, err := redistest.Start()
	if err != nil {
		return err
	}
	defer redis.Close()
	w, err := newWorld(redis.Addr)
	if err != nil {
		return err
	}
	defer w.close()

	ctx, stop := context.WithCancel(context.Background())
	var load sync.WaitGroup
	w.startLoad(ctx, &load)
	samples, err := cycle(w, redis, length)
	stop()
	load.Wait()

	w.report()
	return errors.Join(err, w.checkLimits(), w.checkExercised(), w.checkPermits(), checkFlat(samples))
}

type sample struct{ heap, goroutines int }

// cycle takes Redis through outages until the time is up, and samples the process before each.
func cycle(w *world, redis *redistest.Server, length time.Duration) (samples []sample, err error) {
	for start := time.Now(); time.Since(start) < length || len(samples) < minCycles; {
		if err := w.checkSharedWhileHealthy(healthyFor); err != nil {
			return samples, err
		}
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		samples = append(samples, sample{int(stats.HeapAlloc), runtime.NumGoroutine()})

		outage := kill
		if len(samples)%2 == 0 {
			outage = w.freezeAndCheckBill
		}
		if err := outage(redis); err != nil {
			return samples, err
		}
		if err := redistest.Await("the stores to recover", w.storesUp); err != nil {
			return samples, err
		}
	}
	return samples, nil
}

// kill takes Redis away for a while, and brings it back empty.
func kill(redis *redistest.Server) error {
	redis.Kill()
	time.Sleep(outageFor)
	return redis.Restart()
}

// checkFlat compares the second quarter of the run, when the tables have filled, with the last.
func checkFlat(samples []sample) error {
	quarter := len(samples) / minCycles
	if quarter == 0 {
		return nil // the run has already failed
	}
	median := func(part []sample, field func(sample) int) int {
		return field(slices.SortedFunc(slices.Values(part), func(a, b sample) int { return field(a) - field(b) })[len(part)/2])
	}
	early, late := samples[quarter:2*quarter], samples[len(samples)-quarter:]
	heap, goroutines := func(s sample) int { return s.heap }, func(s sample) int { return s.goroutines }
	fmt.Printf("%d outages; heap %d KB early, %d KB late; goroutines %d early, %d late\n", len(samples),
		median(early, heap)>>10, median(late, heap)>>10, median(early, goroutines), median(late, goroutines))
	if median(late, heap) > median(early, heap)+2<<20 || median(late, goroutines) > median(early, goroutines)+4*clients {
		return errors.New("the heap or the goroutines grew")
	}
	return nil
}
