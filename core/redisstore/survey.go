package redisstore

import (
	"time"

	"github.com/sluice/sluice/core/internal/limits"
)

// Keys of different hash tags may share a call of the script only if they are on one server. A
// *redis.Client may lead to a proxy that sends a whole call wherever its first key belongs, and nothing
// that it answers tells it from a server. So the Store tries it: it writes a key of each partition in
// one call, and looks for each in a call of its own.

const surveyInterval = time.Minute // a proxy may be given more servers

var (
	surveySet   = limits.NewSet(limits.Compile(limits.New(limits.Fixed, limits.MaxN, 5*time.Second), ""))
	surveyWrite = op{verb: take, amount: 1, set: surveySet}
	surveyRead  = op{verb: peek, amount: 1, set: surveySet}
)

// survey sets s.oneServer, and reports whether it got the answers to do so.
func (s *Store) survey() bool {
	if len(s.lanes) > 1 || len(s.partitions) == 1 {
		return true
	}
	name := "survey:" + newID()
	everywhere := func(o *op) (runs []*run) {
		for _, p := range s.partitions {
			runs = append(runs, loneRun(o, p, name))
		}
		return runs
	}
	write := new(batch).load(everywhere(&surveyWrite), true)
	if err := firstError(s.evaluate(s.stopped, write, write.calls, write.number)); err != nil {
		if keysApart(err) {
			s.oneServer.Store(false)
		}
		return keysApart(err)
	}
	replies, err := s.exchange(s.stopped, new(batch).load(everywhere(&surveyRead), false))
	if err != nil {
		return false
	}
	found := true
	for _, r := range replies {
		found = found && r.value != ""
	}
	s.oneServer.Store(found)
	return true
}
