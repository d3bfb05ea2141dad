package redisstore

import (
	"context"
	"embed"
	"errors"
	"io"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/redis/go-redis/v9"
)

//go:embed lua
var luaFiles embed.FS

var (
	scriptText = joinLua("prelude", "value", "bucket", "window", "semaphore", "ban", "receipt", "batch")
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

const (
	// firstKeyPos is where the keys start in EVALSHA: after its name, the hash and their number.
	firstKeyPos = 3
	// receiptsLast is how long a missing receipt proves that a batch never ran. It is a minute short of
	// the TTL in lua/receipt.lua.
	receiptsLast = 14 * time.Minute
)

// A scriptCall is the runs that go in one call of the script.
type scriptCall struct {
	// partition's route key goes first, so that a proxy that ignores hash tags still sends all of a
	// partition's calls to one server. It is nil in a call that must have just one key.
	partition *partition
	runs      []*run
}

// An evaluation is a scriptCall that has been sent.
type evaluation struct {
	*redis.Cmd
	scriptCall
}

// NoRetry keeps go-redis from sending the call again by itself. It would wait too long in between, and a
// call without a receipt would be charged twice.
func (*evaluation) NoRetry() bool { return true }

// exchange has Redis do the batch, and returns a reply for each run.
func (s *Store) exchange(ctx context.Context, b *batch) ([]reply, error) {
	done := s.evaluate(ctx, b, b.calls, b.number)
	if keysApart(firstError(done)) && b.receipt.CompareAndSwap(receiptExpected, receiptOmitted) {
		return s.read(s.evaluateApart(ctx, b, done))
	}
	return s.read(s.outlastDeadConnections(ctx, b, done, b.number))
}

// inquire returns what became of a batch that got no reply. If it has not run yet, it never will.
func (s *Store) inquire(ctx context.Context, b *batch) ([]reply, error) {
	b.receipt.CompareAndSwap(receiptExpected, receiptAsked)
	if b.receipt.Load() == receiptAsked && s.now()-b.sent < receiptsLast {
		done := s.outlastDeadConnections(ctx, b, s.evaluate(ctx, b, b.calls, -b.number), -b.number)
		if !keysApart(firstError(done)) {
			return s.read(done)
		}
	}
	return make([]reply, len(b.runs)), nil
}

// keysApart reports whether Redis refused a call because its keys are not all in one place, as when
// their slot is moving.
func keysApart(err error) bool {
	return redis.HasErrorPrefix(err, "TRYAGAIN") || redis.HasErrorPrefix(err, "CROSSSLOT")
}

// evaluateApart replaces each call whose keys are apart with one for each run. One key is always in one place.
func (s *Store) evaluateApart(ctx context.Context, b *batch, done []*evaluation) (all []*evaluation) {
	for _, e := range done {
		if !keysApart(e.Err()) {
			all = append(all, e)
			continue
		}
		var lone []scriptCall
		for runs := range slices.Chunk(e.runs, 1) {
			lone = append(lone, scriptCall{runs: runs})
		}
		all = append(all, s.evaluate(ctx, b, lone, 0)...)
	}
	return all
}

// outlastDeadConnections sends the batch again for as long as it meets connections that the other end
// has closed, which the batch's receipt makes safe. go-redis looks for those before it writes, but
// not under TLS, so every idle connection of its pool may have to fail once.
func (s *Store) outlastDeadConnections(ctx context.Context, b *batch, done []*evaluation, number int64) []*evaluation {
	if !connectionClosed(firstError(done)) {
		return done
	}
	for tries := s.client.PoolStats().IdleConns + 1; tries > 0 && connectionClosed(firstError(done)) && !b.landed.Load(); tries-- {
		done = s.evaluate(ctx, b, b.calls, number)
	}
	return done
}

func connectionClosed(err error) bool {
	return err != nil && (errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE))
}

func firstError(done []*evaluation) error {
	for _, e := range done {
		if err := e.Err(); err != nil {
			return err
		}
	}
	return nil
}

// evaluate makes the calls, loading the script where need be. number is as in lua/receipt.lua.
func (s *Store) evaluate(ctx context.Context, b *batch, calls []scriptCall, number int64) []*evaluation {
	all := make([]*evaluation, len(calls))
	for i, call := range calls {
		all[i] = &evaluation{scriptCall: call}
	}
	s.send(ctx, all, func(c scriptCall) []any { return c.arguments("evalsha", scriptHash, b, number) })
	if firstError(all) == nil {
		return all
	}
	if unknown := slices.DeleteFunc(slices.Clone(all), func(e *evaluation) bool { return !redis.HasErrorPrefix(e.Err(), "NOSCRIPT") }); len(unknown) > 0 {
		s.send(ctx, unknown, func(c scriptCall) []any { return c.arguments("eval", scriptText, b, number) })
	}
	return all
}

// send leaves each outcome in its evaluation.
func (s *Store) send(ctx context.Context, all []*evaluation, arguments func(scriptCall) []any) {
	for _, e := range all {
		e.Cmd = redis.NewCmd(ctx, arguments(e.scriptCall)...)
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
	if _, err := pipe.Exec(ctx); err != nil && firstError(all) == nil {
		all[0].SetErr(err)
	}
}

// arguments returns the command that lua/batch.lua describes.
func (c scriptCall) arguments(command, script string, b *batch, number int64) []any {
	args := append(make([]any, 0, firstKeyPos+len(c.runs)+7), command, script, nil)
	if c.partition != nil {
		args = append(args, c.partition.routeKey)
	}
	if number != 0 {
		args = append(args, c.partition.prefix+b.flight)
	}
	leadingKeys := len(args) - firstKeyPos
	for _, r := range c.runs {
		args = append(args, r.key)
	}
	args[firstKeyPos-1] = leadingKeys + len(c.runs)
	args = append(args, leadingKeys, number, b.latestKnown/microsecond)
	for runs := c.runs; len(runs) > 0; {
		first, keys := runs[0], 1
		for keys < len(runs) && runs[keys].op == first.op && len(runs[keys].requests) == len(first.requests) {
			keys++
		}
		args, runs = append(args, first.op.encode(keys, len(first.requests))), runs[keys:]
	}
	return args
}
