package rules

import (
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/internal/match"
)

// Options are what a file does not say. The zero value keeps usage in memory and logs reloads.
type Options struct {
	// These go to every rule's limiter, and mean what they do in [core.Config].
	Store      core.Store
	FailClosed bool
	MaxKeys    int
	MaxWait    time.Duration
	Observe    func(core.Event)

	// OnReload is told of each reload: nil when the new rules are in force, or else why the old ones
	// still are. It is not called for Load. The default logs to [slog.Default].
	OnReload func(error)
}

func (o *Options) config(name string, policy core.Policy, plans core.Plans) core.Config {
	return core.Config{
		Name: name, Policy: policy, Plans: plans,
		Store: o.Store, FailClosed: o.FailClosed, MaxKeys: o.MaxKeys, MaxWait: o.MaxWait, Observe: o.Observe,
	}
}

// validate has core check the options, so that a bad one is not blamed on the file's first rule, or
// missed until the file has one. The trial limiter has no Store, which would remember it.
func (o *Options) validate() error {
	trial := o.config("", core.Policy{core.Unlimited()}, nil)
	trial.Store = nil
	if _, err := core.New(trial); err != nil {
		return fmt.Errorf("rules: Options.%s", strings.TrimPrefix(err.Error(), "sluice: Config."))
	}
	return nil
}

// A Set is the rules of one file. Make one with [Load]. It is safe for concurrent use.
type Set struct {
	path  string
	opts  Options
	live  match.Live
	state atomic.Pointer[state]

	reloading sync.Mutex
	tried     snapshot // the content that was last loaded or refused
	retired   retired
}

// A state is what readers see of a Set. It never changes.
type state struct {
	rules  []Rule
	status Status
}

// A Rule describes a rule that has a limiter of its own.
type Rule struct {
	// Limiter has the rule's name. It stays the same for as long as the name is in the file.
	Limiter *core.Limiter
	// Key says whose limit a request counts against, in the file's words, such as "value:account".
	Key string
}

// Status is how a Set's reloads have gone.
type Status struct {
	// Path is the file's absolute path.
	Path string
	// Digest is the SHA-256 of the file in force, in hexadecimal, and LoadedAt when it was loaded.
	Digest   string
	LoadedAt time.Time
	// Err is why the last reload failed, at FailedAt, or nil if it did not.
	Err      error
	FailedAt time.Time
	// Reloads and Failures count the reloads that succeeded and those that did not.
	Reloads, Failures uint64
}

// Load reads the rules in a file. A missing, empty or broken file is an error, which gives the line
// and the cause.
func Load(path string, opts Options) (*Set, error) {
	if err := opts.validate(); err != nil {
		return nil, err
	}
	path, err := filepath.Abs(path) // so that Watch outlives a change of directory
	if err != nil {
		return nil, fmt.Errorf("rules: %w", err)
	}
	s := &Set{path: path, opts: opts}
	s.state.Store(&state{status: Status{Path: path}})
	next, err := s.install(read(path))
	if err != nil {
		return nil, err
	}
	s.state.Store(next)
	return s, nil
}

// Reload reads the file now, for a program that reloads on a signal and not by [Set.Watch]. On an
// error the old rules stay in force.
func (s *Set) Reload() error {
	s.reloading.Lock()
	err := s.reload(read(s.path))
	s.reloading.Unlock()
	s.report(err)
	return err
}

func (s *Set) reload(file snapshot) error {
	next, err := s.install(file)
	if err != nil {
		next = new(*s.state.Load())
		next.status.Err, next.status.FailedAt = err, time.Now()
		next.status.Failures++
	} else {
		next.status.Reloads++
	}
	s.state.Store(next)
	return err
}

func (s *Set) report(err error) {
	switch {
	case s.opts.OnReload != nil:
		s.opts.OnReload(err)
	case err != nil:
		slog.Error("sluice: the rules file did not load, so the old rules stay in force", "error", err)
	default:
		slog.Info("sluice: reloaded the rules file", "path", s.path)
	}
}

// Rules lists the rules in force that have a limiter of their own, in the file's order.
func (s *Set) Rules() []Rule { return slices.Clone(s.state.Load().rules) }

// Limiter returns the limiter of the named rule, or nil if no rule in force has one by that name.
func (s *Set) Limiter(name string) *core.Limiter {
	for _, rule := range s.state.Load().rules {
		if rule.Limiter.Name() == name {
			return rule.Limiter
		}
	}
	return nil
}

// Status says which file is in force, and how the last reload went.
func (s *Set) Status() Status { return s.state.Load().status }

// Live is for the middleware packages' From alone.
func (s *Set) Live() *match.Live {
	if s == nil || s.state.Load() == nil {
		return nil
	}
	return &s.live
}
