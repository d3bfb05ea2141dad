package admin

import (
	"time"

	"github.com/sluice/sluice/breaker"
	"github.com/sluice/sluice/ops/rules"
)

// A status is everything that is shown. Its JSON is the API's, so fields are only ever added.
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
	Name          string            `json:"name"`
	KeyedBy       string            `json:"keyed_by,omitempty"`
	Policy        string            `json:"policy"`
	Plans         map[string]string `json:"plans"`
	Store         string            `json:"store"`
	Admitted      uint64            `json:"admitted"`
	Refused       uint64            `json:"refused"`
	ShadowRefused uint64            `json:"shadow_refused"`
	Keys          int               `json:"keys"`
	Evicted       uint64            `json:"evicted"`
}

type shedderStatus struct {
	Name      string `json:"name"`
	Limit     int    `json:"limit"`
	InFlight  int    `json:"in_flight"`
	Queued    int    `json:"queued"`
	Admitted  uint64 `json:"admitted"`
	Refused   uint64 `json:"refused"`
	Abandoned uint64 `json:"abandoned"`
}

type transportStatus struct {
	Name     string          `json:"name"`
	Circuits []circuitStatus `json:"circuits"`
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

// seconds are a number in JSON, and like "1m30s" on the page.
type seconds float64

func (s seconds) String() string {
	return (time.Duration(float64(s)*float64(time.Second)) + time.Second - 1).Truncate(time.Second).String()
}

func (h *handler) status() status {
	s := status{
		Time: time.Now(), Refusals: h.refusals.list(),
		Files: []fileStatus{}, Limiters: []limiterStatus{}, Shedders: []shedderStatus{}, Transports: []transportStatus{},
	}
	for _, file := range h.roster.Files {
		s.Files = append(s.Files, newFileStatus(file.Part.Status()))
	}
	for _, l := range h.roster.Limiters() {
		s.Limiters = append(s.Limiters, newLimiterStatus(l.Name, l.Part))
	}
	for _, shedder := range h.roster.Shedders {
		n := shedder.Part.Stats()
		s.Shedders = append(s.Shedders, shedderStatus{shedder.Name, n.Limit, n.InFlight, n.Queued, n.Admitted, n.Refused, n.Abandoned})
	}
	for _, transport := range h.roster.Transports {
		s.Transports = append(s.Transports, newTransportStatus(transport.Name, transport.Part))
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

func newLimiterStatus(name string, rule rules.Rule) limiterStatus {
	policy, plans := rule.Limiter.Policies()
	n := rule.Limiter.Stats()
	l := limiterStatus{name, rule.Key, policy.String(), map[string]string{}, "memory", n.Admitted, n.Refused, n.ShadowRefused, n.Keys, n.Evicted}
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

func newTransportStatus(name string, transport *breaker.Transport) transportStatus {
	t := transportStatus{name, []circuitStatus{}}
	for _, c := range transport.Circuits() {
		t.Circuits = append(t.Circuits, circuitStatus{
			c.Key, c.State.String(), c.Forced, seconds(c.TimeLeft.Seconds()), c.InFlight, c.Successes, c.Failures, c.Refusals,
		})
	}
	return t
}
