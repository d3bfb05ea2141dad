package rules

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/internal/match"
)

// install puts a file in force and returns the Set's next state. On an error nothing has changed.
func (s *Set) install(file snapshot) (*state, error) {
	s.tried = file
	s.retired.expire()
	if file.err != nil {
		return nil, fmt.Errorf("rules: %w", file.err)
	}
	parsed, err := parse(file.data)
	if err != nil {
		return nil, fmt.Errorf("rules: %s: %w", s.path, err)
	}
	before := s.limiters()
	after, err := s.limitersFor(parsed, before)
	if err != nil {
		return nil, fmt.Errorf("rules: %s: %w", s.path, err)
	}

	digest := sha256.Sum256(file.data)
	next := &state{status: s.Status()}
	next.status.Digest, next.status.LoadedAt = hex.EncodeToString(digest[:]), time.Now()
	next.status.Err, next.status.FailedAt = nil, time.Time{}
	inForce := &match.File{Client: parsed.client, IPv6Prefix: parsed.ipv6Prefix}
	var changed []*parsedRule
	for _, rule := range parsed.rules {
		rule.Name, rule.Limiter = rule.name, after[rule.limiterName()]
		inForce.Rules = append(inForce.Rules, new(rule.Rule))
		if rule.shares != "" {
			continue
		}
		next.rules = append(next.rules, Rule{rule.Limiter, keyText(rule.Key)})
		if !samePolicies(rule.Limiter, rule) {
			changed = append(changed, rule)
		}
	}
	s.live.Switch(inForce, func() {
		for _, rule := range changed {
			_ = rule.Limiter.Update(rule.policy, rule.plans) // ParsePolicy has made the same checks
		}
	})
	s.retired.note(before, after)
	return next, nil
}

// limitersFor finds or makes the limiter of each rule that has its own.
func (s *Set) limitersFor(parsed *parsedFile, inForce map[string]*core.Limiter) (map[string]*core.Limiter, error) {
	limiters := map[string]*core.Limiter{}
	for _, rule := range parsed.rules {
		if rule.shares != "" {
			continue
		}
		limiter := cmp.Or(inForce[rule.name], s.retired.limiters[rule.name])
		if limiter == nil {
			var err error
			if limiter, err = core.New(s.opts.config(rule.name, rule.policy, rule.plans)); err != nil {
				name, _ := rule.source.lookup("name") // everything else has been checked
				return nil, name.errorf("%s", strings.TrimPrefix(err.Error(), "sluice: Config.Name "))
			}
		}
		limiters[rule.name] = limiter
	}
	return limiters, nil
}

// limiters returns the limiters in force, by name.
func (s *Set) limiters() map[string]*core.Limiter {
	byName := map[string]*core.Limiter{}
	for _, rule := range s.state.Load().rules {
		byName[rule.Limiter.Name()] = rule.Limiter
	}
	return byName
}

// samePolicies compares texts, since each parse gives a time zone a new address.
func samePolicies(limiter *core.Limiter, parsed *parsedRule) bool {
	same := func(a, b core.Policy) bool { return a.String() == b.String() }
	policy, plans := limiter.Policies()
	return same(policy, parsed.policy) && maps.EqualFunc(plans, parsed.plans, same)
}

// retired holds the limiters that were last dropped, for a while. So a rule that is missing by
// mistake, or from a file that was cut short, has its usage when it comes back.
type retired struct {
	limiters map[string]*core.Limiter
	until    time.Time
}

const retiredFor = 10 * time.Minute

func (r *retired) note(before, after map[string]*core.Limiter) {
	inForce := func(name string, _ *core.Limiter) bool { return after[name] != nil }
	maps.DeleteFunc(r.limiters, inForce)
	if maps.DeleteFunc(before, inForce); len(before) > 0 {
		*r = retired{before, time.Now().Add(retiredFor)}
	}
}

func (r *retired) expire() {
	if time.Now().After(r.until) {
		r.limiters = nil
	}
}
