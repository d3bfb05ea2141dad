package redisstore

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// This file reads the script's reply, which lua/batch.lua describes.

// A fate is what became of a run.
type fate uint8

const (
	unknown  fate = iota // it may have run or not, and there is no way left to find out
	neverRan             // and never will
	ran
	replayed // it ran earlier, and the reply has the key's present value
)

var fateWords = map[string]fate{"void": neverRan, "ran": ran, "replayed": replayed}

// A reply is Redis's answer to one run.
type reply struct {
	fate          fate
	now           int64  // Unix nanoseconds on Redis's clock
	before, value string // the key's value before the run, and after
	shortfalls    []int  // by how many each stateful limit's charges fell short of the run's; nil if by none
	outdated      bool   // a batch that ran later has landed already
}

// read returns a reply for each run of the evaluations, or the first error among them.
func (s *Store) read(done []*evaluation) (replies []reply, err error) {
	for _, e := range done {
		if replies, err = e.appendReplies(replies); err != nil {
			err = withAdvice(err)
			s.health.noteError(err)
			return nil, err
		}
	}
	return replies, nil
}

// withAdvice adds to an ACL's refusal what is needed, since not every Redis says what it refused.
func withAdvice(err error) error {
	if text := err.Error(); strings.Contains(text, "NOPERM") || strings.Contains(text, "ACL") || strings.Contains(text, "user executing the script") {
		return fmt.Errorf("%w (the ACL must allow EVALSHA, EVAL, TIME, MGET and SETEX, on the keys under Options.Prefix, and SELECT if the client sets DB)", err)
	}
	return err
}

// isFull reports whether Redis refused a write for lack of memory. Before 7.0 it wraps a script's errors.
func isFull(err error) bool { return strings.Contains(err.Error(), "OOM command not allowed") }

func (e *evaluation) appendReplies(replies []reply) ([]reply, error) {
	items, err := e.Slice()
	if err != nil {
		return nil, err
	}
	const header = 3
	if want := header + 2*len(e.runs); len(items) != want {
		return nil, fmt.Errorf("the script's reply has %d items, not %d", len(items), want)
	}
	in := replyItems{rest: items}
	now, word := in.time(), in.text()
	shortfalls := in.shortfalls(e.runs)
	fate := fateWords[word]
	if fate == unknown {
		in.reject(word, "a batch's fate")
	}
	replies = slices.Grow(replies, len(e.runs))
	for _, r := range e.runs {
		next := reply{fate: fate, now: now, before: in.text(), value: in.text()}
		if shortfalls != nil {
			n := statefulLimits(r.op.set)
			next.shortfalls, shortfalls = shortfalls[:n], shortfalls[n:]
		}
		replies = append(replies, next)
	}
	return replies, in.err
}

// replyItems reads the items of a reply in turn, and remembers the first that is of a wrong type.
type replyItems struct {
	rest []any
	err  error
}

func (in *replyItems) next() (item any) {
	item, in.rest = in.rest[0], in.rest[1:]
	return item
}

func (in *replyItems) reject(item any, want string) {
	if in.err == nil {
		in.err = fmt.Errorf("the script's reply has a %T, %.40q, where %s belongs", item, fmt.Sprint(item), want)
	}
}

func (in *replyItems) text() string {
	item := in.next()
	text, ok := item.(string)
	if !ok {
		in.reject(item, "text")
	}
	return text
}

// time reads microseconds, and returns nanoseconds. Redis turns a Lua number into an integer. Dragonfly
// may leave it a double, which in RESP2 comes as text.
func (in *replyItems) time() int64 {
	var micros float64
	item := in.next()
	switch item := item.(type) {
	case int64:
		micros = float64(item)
	case float64:
		micros = item
	case string:
		micros, _ = strconv.ParseFloat(item, 64)
	}
	if micros >= 1 && micros < 1<<53 {
		return int64(micros) * microsecond
	}
	in.reject(item, "the time")
	return 0
}

// shortfalls reads pairs of a limit's place in the call and its shortfall. It returns a number for each
// stateful limit of each run, or nil if there are no pairs.
func (in *replyItems) shortfalls(runs []*run) []int {
	text := in.text()
	if text == "" {
		return nil
	}
	places := 0
	for _, r := range runs {
		places += statefulLimits(r.op.set)
	}
	all := make([]int, places)
	for f := (fields{rest: strings.TrimSpace(text)}); f.rest != ""; {
		place, shortfall := f.number(), f.number()
		if f.malformed || place < 1 || place > int64(places) {
			in.reject(text, "a list of shortfalls")
			return nil
		}
		all[place-1] = int(shortfall)
	}
	return all
}
