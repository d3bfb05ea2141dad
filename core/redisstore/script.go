package redisstore

import (
	"context"
	"embed"
	"fmt"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"
)

//go:embed lua
var luaFiles embed.FS

var (
	scriptText = joinLua("prelude", "value", "bucket", "window", "semaphore", "batch")
	scriptHash = redis.NewScript(scriptText).Hash()
)

func joinLua(names ...string) string {
	var text strings.Builder
	for _, name := range names {
		part, err := luaFiles.ReadFile("lua/" + name + ".lua")
		if err != nil {
			panic(err)
		}
		text.Write(part)
	}
	return text.String()
}

// firstKeyPos is where the keys start in EVALSHA: after its name, the hash and their number.
const firstKeyPos = 3

// An evaluation is one call of the script.
type evaluation struct {
	*redis.Cmd
	runs []*run
}

// NoRetry keeps go-redis from sending the call again when its reply is lost, which would charge twice.
func (*evaluation) NoRetry() bool { return true }

// exchange has Redis do the runs, and gives each its reply or an error.
func (s *Store) exchange(ctx context.Context, runs []*run) {
	done := s.evaluate(ctx, runs)
	if err := done[0].Err(); redis.HasErrorPrefix(err, "TRYAGAIN") || redis.HasErrorPrefix(err, "CROSSSLOT") {
		// The keys are not all in one place, as when their slot is moving. One key always is.
		done = s.evaluate(ctx, slices.Collect(slices.Chunk(runs, 1))...)
	}
	for _, e := range done {
		if err := e.shareReply(); err != nil {
			for _, r := range e.runs {
				r.err = err
			}
		}
	}
}

// evaluate calls the script once for each group of runs.
func (s *Store) evaluate(ctx context.Context, groups ...[]*run) []*evaluation {
	all := make([]*evaluation, len(groups))
	for i, runs := range groups {
		all[i] = &evaluation{runs: runs}
	}
	s.send(ctx, all, "evalsha", scriptHash)
	unknown := slices.DeleteFunc(slices.Clone(all), func(e *evaluation) bool { return !redis.HasErrorPrefix(e.Err(), "NOSCRIPT") })
	if len(unknown) > 0 {
		s.send(ctx, unknown, "eval", scriptText)
	}
	return all
}

// send leaves each outcome in its evaluation.
func (s *Store) send(ctx context.Context, all []*evaluation, command, script string) {
	for _, e := range all {
		e.Cmd = redis.NewCmd(ctx, s.arguments(command, script, e.runs)...)
		e.SetFirstKeyPos(firstKeyPos)
	}
	if len(all) == 1 {
		_ = s.client.Process(ctx, all[0])
		return
	}
	pipe := s.client.Pipeline()
	for _, e := range all {
		_ = pipe.Process(ctx, e)
	}
	_, _ = pipe.Exec(ctx)
}

// arguments lists the runs' keys, and then one op for each stretch of runs that differ only in key.
func (s *Store) arguments(command, script string, runs []*run) []any {
	args := append(make([]any, 0, firstKeyPos+len(runs)+2), command, script, len(runs))
	for _, r := range runs {
		args = append(args, r.key)
	}
	for len(runs) > 0 {
		first, keys := runs[0], 1
		for keys < len(runs) && runs[keys].op == first.op && len(runs[keys].requests) == len(first.requests) {
			keys++
		}
		args, runs = append(args, first.op.encode(keys, len(first.requests), s.opts.Lease)), runs[keys:]
	}
	return args
}

// shareReply gives each run its part of the reply, which lua/batch.lua describes.
func (e *evaluation) shareReply() error {
	reply, err := e.Slice()
	if err != nil {
		return err
	}
	want := 1
	for _, r := range e.runs {
		want += 1 + width(r.op.set)
	}
	if len(reply) != want {
		return fmt.Errorf("the script's reply has %d items, not %d", len(reply), want)
	}
	now, _ := reply[0].(int64)
	reply = reply[1:]
	for _, r := range e.runs {
		end := 1 + width(r.op.set)
		r.now, r.charged = now*microsecond, reply[1:end]
		r.value, _ = reply[0].(string)
		reply = reply[end:]
	}
	return nil
}
