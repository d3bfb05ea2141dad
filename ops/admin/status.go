package admin

import (
	"cmp"
	"slices"
	"time"

	"github.com/sluice/sluice/breaker"
	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/ops/internal/roster"
	"github.com/sluice/sluice/ops/rules"
)

// A status is the state of every part. Its JSON is the API's, so fields are only ever added.
type status struct {
	Time       time.Time         `json:"time"`
	Files      []fileStatus      `json:"rules_files"`
	Limiters   []limiterStatus   `json:"limiters"`
	Shedders   []shedderStatus   `json:"shedders"`
	Transports []transportStatus `json:"transports"`
	Refusals   []refusedClient   `json:"refusals"`
}

type fileStatus struct {
	Path     string    `json:"path"`
	Digest   string    `json:"sha256"`
	LoadedAt time.Time `json:"loaded_at"`
	Reloads  uint64    `json:"reloads"`
	Failures uint64    `json:"failures"`
	Error    string    `json:"error,omitempty"`
	FailedAt time.Time `json:"failed_at,omitzero"`
}

type limiterStatus struct {
	Name           string            `json:"name"`
	KeyedBy        string            `json:"keyed_by,omitempty"`
	Policy         string            `json:"policy"`
	Plans          map[string]string `json:"plans"`
	Store          string            `json:"store"`
	Admitted       uint64            `json:"admitted"`
	Refused        uint64            `json:"refused"`
	ShadowRefused  uint64            `json:"shadow_refused"`
	Keys           int               `json:"keys"`
	Evicted        uint64            `json:"evicted"`
	Bans           uint64            `json:"bans"`
	LocalDecisions uint64            `json:"local_decisions"`
	Rules          []ruleStatus      `json:"rules,omitempty"`
	Blocked        bool              `json:"-"`
	Traffic        traffic           `json:"-"`
}

// A ruleStatus is a rule of a file that charges a limiter.
type ruleStatus struct {
	Name   string `json:"name"`
	Shares bool   `json:"shares"` // whether the limiter is another rule's
	Scope  string `json:"scope"`  // "" for all requests
	Cost   int    `json:"cost"`
}

type shedderStatus struct {
	Name      string        `json:"name"`
	Limit     int           `json:"limit"`
	InFlight  int           `json:"in_flight"`
	Queued    int           `json:"queued"`
	Admitted  uint64        `json:"admitted"`
	Refused   uint64        `json:"refused"`
	Abandoned uint64        `json:"abandoned"`
	Routes    []routeStatus `json:"limited_routes"`
	Traffic   traffic       `json:"-"`
}

type routeStatus struct {
	Route    string `json:"route"`
	Limit    int    `json:"limit"`
	InFlight int    `json:"in_flight"`
	Queued   int    `json:"queued"`
	Refused  uint64 `json:"refused"`
}

type transportStatus struct {
	Name     string          `json:"name"`
	Circuits []circuitStatus `json:"circuits"`
	Traffic  traffic         `json:"-"`
}

type circuitStatus struct {
	Key       string  `json:"key"`
	State     string  `json:"state"`
	Forced    bool    `json:"forced"`
	TimeLeft  seconds `json:"time_left_seconds"`
	InFlight  int     `json:"in_flight"`
	Successes uint64  `json:"successes"`
	Failures  uint64  `json:"failures"`
	Refusals  uint64  `json:"refusals"`
}

// seconds are a number in JSON, and like "1m 30s" on the page.
type seconds float64

func (s seconds) String() string { return span(time.Duration(float64(s) * float64(time.Second))) }

func (h *handler) status() status {
	limiters := h.roster.Limiters()
	s := status{
		Time: time.Now(), Refusals: mostRefused(h.refusedClients(limiters)),
		Files: []fileStatus{}, Limiters: []limiterStatus{}, Shedders: []shedderStatus{}, Transports: []transportStatus{},
	}
	for _, file := range h.roster.Files {
		s.Files = append(s.Files, newFileStatus(file.Part.Status()))
	}
	for _, l := range limiters {
		s.Limiters = append(s.Limiters, h.limiterStatus(l.Name, l.Part))
	}
	for _, shedder := range h.roster.Shedders {
		s.Shedders = append(s.Shedders, h.shedderStatus(shedder.Name, shedder.Part))
	}
	for _, transport := range h.roster.Transports {
		s.Transports = append(s.Transports, h.transportStatus(transport.Name, transport.Part))
	}
	return s
}

func newFileStatus(s rules.Status) fileStatus {
	f := fileStatus{Path: s.Path, Digest: s.Digest, LoadedAt: s.LoadedAt, Reloads: s.Reloads, Failures: s.Failures}
	if s.Err != nil {
		f.Error, f.FailedAt = s.Err.Error(), s.FailedAt
	}
	return f
}

func (h *handler) limiterStatus(name string, part roster.Limiter) limiterStatus {
	policy, plans := part.Limiter.Policies()
	n := part.Limiter.Stats()
	l := limiterStatus{
		Name: name, KeyedBy: part.KeyedBy, Policy: policy.String(), Plans: map[string]string{}, Store: "memory",
		Admitted: n.Admitted, Refused: n.Refused, ShadowRefused: n.ShadowRefused,
		Keys: n.Keys, Evicted: n.Evicted, Bans: n.Bans, LocalDecisions: n.LocalDecisions,
		Rules: rulesOf(part), Blocked: isBlocked(part.Limiter), Traffic: h.history.traffic(readLimiter(part.Limiter)),
	}
	for plan, policy := range plans {
		l.Plans[plan] = policy.String()
	}
	if n.StoreDown {
		l.Store = "down"
	} else if n.Shared {
		l.Store = "shared"
	}
	return l
}

func rulesOf(l roster.Limiter) (list []ruleStatus) {
	for _, rule := range l.Rules {
		list = append(list, ruleStatus{rule.Name, rule.Name != l.Limiter.Name(), rule.Scope(), max(rule.Cost, 1)})
	}
	return list
}

// isBlocked reports whether the limiter refuses every request, whoever sends it.
func isBlocked(l *core.Limiter) bool {
	policy, plans := l.Policies()
	return len(plans) == 0 && !l.HasRequestPolicies() && slices.Contains(policy, core.Blocked())
}

func (h *handler) shedderStatus(name string, shedder *core.Shedder) shedderStatus {
	n := shedder.Stats()
	s := shedderStatus{
		name, n.Limit, n.InFlight, n.Queued, n.Admitted, n.Refused, n.Abandoned, []routeStatus{}, h.history.traffic(readShedder(shedder)),
	}
	for _, r := range n.Limited() {
		s.Routes = append(s.Routes, routeStatus{r.Route, r.Limit, r.InFlight, r.Queued, r.Refused})
	}
	slices.SortStableFunc(s.Routes, func(a, b routeStatus) int { return cmp.Compare(b.Refused, a.Refused) })
	return s
}

func (h *handler) transportStatus(name string, transport *breaker.Transport) transportStatus {
	t := transportStatus{name, []circuitStatus{}, h.history.traffic(readTransport(transport))}
	for _, c := range transport.Circuits() {
		t.Circuits = append(t.Circuits, circuitStatus{
			c.Key, c.State.String(), c.Forced, seconds(c.TimeLeft.Seconds()), c.InFlight, c.Successes, c.Failures, c.Refusals,
		})
	}
	return t
}
