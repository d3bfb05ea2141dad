package rules

import (
	"errors"
	"fmt"
	"io"
	"net/http/httptest"
	"runtime"
	"strings"
	"time"

	"github.com/sluice/sluice/bench/internal/localredis"
	"github.com/sluice/sluice/bench/internal/measure"
	"github.com/sluice/sluice/ops/rules"
)

const (
	manyRules = 10_000
	// The processes count each other often at first, so Redis's load is taken after settleFor.
	settleFor, watchFor = 20 * time.Second, 20 * time.Second
)

// size prints what a file of very many rules costs, in memory and with Redis.
func size(out io.Writer, path string) error {
	redis, err := localredis.Start()
	if err != nil {
		return err
	}
	defer redis.Close()

	var file strings.Builder
	for i := range manyRules {
		fmt.Fprintf(&file, "  - {name: r%d, limit: 100/day, match: %s}\n", i, ways[0].match(i))
	}
	table := measure.NewTable(out, "10,000 rules behind Gin", "Store", "Load", "Loaded", "Once each rule has had a client")
	for _, where := range []struct {
		name string
		opts rules.Options
	}{{"memory", rules.Options{}}, {"Redis", rules.Options{Store: redis.Store}}} {
		before, start := measure.HeapBytes(), time.Now()
		set, err := load(path, file.String(), where.opts)
		if err != nil {
			return err
		}
		took, loaded := time.Since(start), measure.HeapBytes()
		app := frameworks()[0].inFile(set)
		for i := range manyRules {
			w := httptest.NewRecorder()
			if app.ServeHTTP(w, request(i)); w.Header().Get("RateLimit") == "" {
				return errors.New("a request met no rule")
			}
		}
		megabytes := func(heap float64) string { return fmt.Sprintf("%.0f MB", (heap-before)/1e6) }
		table.Row(where.name, took.Round(time.Millisecond), megabytes(loaded), megabytes(measure.HeapBytes()))
		if where.opts.Store != nil {
			time.Sleep(settleFor)
			used := redis.Server.CPUTime()
			time.Sleep(watchFor)
			fmt.Fprintf(out, "\nCounting the processes of those limiters takes %.1f%% of Redis's CPU.\n", 100*float64(redis.Server.CPUTime()-used)/float64(watchFor))
		}
		runtime.KeepAlive(app)
	}
	return nil
}
