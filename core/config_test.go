package core_test

import (
	"errors"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/core"
)

func limiter(limits ...core.Limit) *core.Limiter { return core.MustNew(core.Config{Policy: limits}) }

func expectError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want an error with %q", err, want)
	}
}

func TestNumberTooLarge(t *testing.T) {
	if math.MaxInt <= 1e12 {
		t.Skip("an int of 32 bits cannot be too large")
	}
	_, err := core.New(core.Config{Policy: core.Policy{core.FixedWindow(min(1e12+1, math.MaxInt), time.Hour)}})
	expectError(t, err, "the number is 1000000000001")
}

func TestBadPolicy(t *testing.T) {
	const year = 365 * 24 * time.Hour
	for want, policy := range map[string]core.Policy{
		"the policy is empty":  nil,
		"the zero Limit":       {{}},
		"the number is 0":      {core.PerSecond(0)},
		"the number is -3":     {core.Semaphore(-3)},
		"the period is 0s":     {core.SlidingWindow(1, 0)},
		"the period is -1s":    {core.LeakyBucket(1, -time.Second)},
		"write 60*time.Second": {core.SlidingWindow(5, 60)},
		"the period is 86.4µs": {core.FixedWindow(5, 86400)},
		"the period is 999µs":  {core.TokenBucket(5, 999*time.Microsecond)},
		"time/tzdata":          {core.FixedWindow(1, 24*time.Hour).Aligned(nil)},
		"the burst is 0":       {core.PerSecond(1).Burst(0)},
		"only a token bucket":  {core.FixedWindow(1, time.Hour).Burst(2)},
		"the queue is -1":      {core.PerSecond(1).Queue(-1)},
		"nothing to wait for":  {core.Blocked().Queue(1)},
		"only a fixed window":  {core.PerSecond(1).Aligned(time.UTC)},
		"to align to is nil":   {core.FixedWindow(1, time.Hour).Aligned(nil)},
		"1,000,000 a second":   {core.LeakyBucket(2e6, time.Second)},
		"over 100 years":       {core.TokenBucket(1, year).Burst(101)},
		`"1/s" and "2/s" have`: {core.PerSecond(1), core.PerSecond(2)},
		"both have a queue":    {core.LeakyBucket(1, time.Second), core.Semaphore(1).Queue(1)},
	} {
		_, err := core.New(core.Config{Policy: policy})
		expectError(t, err, want)
		expectError(t, err, "Config.Policy")

		l := limiter(core.PerSecond(1))
		err = l.Update(core.Policy{core.Blocked()}, core.Plans{"pro": policy})
		expectError(t, err, want)
		expectError(t, err, `Plans["pro"]`)
		if !l.Allow(t.Context(), "k") {
			t.Error("a failed Update changed the policy")
		}
	}
}

func TestBadConfig(t *testing.T) {
	type anyStore struct{ core.Store }
	for want, cfg := range map[string]core.Config{
		"Name is empty":     {Store: anyStore{}},
		`Name is "a\r\n"`:   {Name: "a\r\n"},
		"Name is 129 bytes": {Name: strings.Repeat("n", 129)},
		"MaxKeys is -1":     {MaxKeys: -1},
		"MaxWait is 5ns, must be at least 1ms; for 5 seconds, write 5*time.Second": {MaxWait: 5},
		"MaxWait is -1s": {MaxWait: -time.Second},
	} {
		cfg.Policy = core.Policy{core.PerSecond(1)}
		_, err := core.New(cfg)
		expectError(t, err, want)
	}
}

func TestAShedderRefusesBareSeconds(t *testing.T) {
	_, err := core.NewShedder(core.ShedderConfig{MaxWait: 2})
	expectError(t, err, "MaxWait is 2ns")
}

func TestNegativeCost(t *testing.T) {
	_, err := limiter(core.PerSecond(1)).Acquire(t.Context(), core.Request{Cost: -2})
	if expectError(t, err, "-2"); !errors.Is(err, core.ErrNegativeCost) || errors.Is(err, core.ErrLimited) {
		t.Errorf("%v is the wrong kind of error", err)
	}
}

func TestNamesDependOnThePolicyAlone(t *testing.T) {
	l := core.MustNew(core.Config{Name: "api", Policy: core.Policy{core.PerMinute(1)}})
	for _, step := range []struct{ policy, names string }{
		{"1/s, 9/min, 1/h shadow", "api-token-1s api-token-1m api-token-1h-shadow "},
		{"1/s", "api "},
		{"1/s shadow, 1/min", "api-token-1s-shadow api "},
		{"1/h", "api "},
		{"blocked", "api "},
	} {
		policy, _ := core.ParsePolicy(step.policy)
		if err := l.Update(policy, nil); err != nil {
			t.Fatal(err)
		}
		for how, l := range map[string]*core.Limiter{"an update": l, "a restart": core.MustNew(core.Config{Name: "api", Policy: policy})} {
			usages, _ := l.Peek(t.Context(), core.Request{})
			var names strings.Builder
			for _, u := range usages {
				names.WriteString(u.Name + " ")
			}
			if names.String() != step.names {
				t.Errorf("%s, by %s: the names are %q, want %q", step.policy, how, &names, step.names)
			}
		}
	}
}

func TestPanicInObserveLosesNoSlot(t *testing.T) {
	l := core.MustNew(core.Config{
		Policy:  core.Policy{core.Semaphore(1), core.Blocked().Shadow()},
		Observe: func(core.Event) { panic("observe") },
	})
	defer func() {
		usages, _ := l.Peek(t.Context(), core.Request{})
		if recover() == nil || usages[0].Remaining != 1 {
			t.Errorf("want a panic and a free slot, got %+v", usages[0])
		}
	}()
	_, _ = l.Acquire(t.Context(), core.Request{})
}
