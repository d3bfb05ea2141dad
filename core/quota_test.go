package core_test

import (
	"encoding/json"
	"math"
	"runtime"
	"strconv"
	"sync"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/internal/testkit/property"
)

// monthStart is the first instant at which the location's calendar shows the day, or the month's last.
func monthStart(year int, month time.Month, day int, loc *time.Location) time.Time {
	day = min(day, time.Date(year, month+1, 0, 12, 0, 0, 0, time.UTC).Day())
	// time.Date may choose either side of a midnight that is skipped or repeated.
	start := time.Date(year, month, day, 0, 0, 0, 0, loc).Add(-3 * time.Hour)
	for start.Day() != day {
		start = start.Add(15 * time.Minute)
	}
	return start
}

func TestMonthsAgreeWithTheCalendar(t *testing.T) {
	// All but the first three have changed their clocks at midnight.
	zones := []string{"UTC", "Europe/Paris", "Australia/Lord_Howe", "America/Sao_Paulo", "America/Havana", "America/Asuncion", "Asia/Tehran", "Asia/Beirut"}
	property.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			loc, err := time.LoadLocation(rapid.SampledFrom(zones).Draw(t, "zone"))
			if err != nil {
				t.Fatal(err)
			}
			day := rapid.OneOf(rapid.IntRange(1, 31), rapid.IntRange(28, 31)).Draw(t, "day")
			year := rapid.OneOf(rapid.IntRange(2001, 2040), rapid.Just(2099)).Draw(t, "year")
			l := limiter(core.Monthly(1, loc).From(day))
			for month := time.January; month <= 26; month++ {
				start, end := monthStart(year, month, day, loc), monthStart(year, month+1, day, loc)
				length := int64(end.Sub(start))
				time.Sleep(time.Until(start.Add(time.Duration(rapid.OneOf(rapid.Just(length-1), rapid.Int64Range(0, length-1)).Draw(t, "offset")))))
				permit, err := l.Acquire(t.Context(), core.Request{})
				if got := time.Now().Add(permit.Usage().ResetAfter); err != nil || !got.Equal(end) {
					t.Fatalf("at %v the month ends at %v, want %v; error %v", time.Now().In(loc), got.In(loc), end, err)
				}
			}
		})
	})
}

func TestBadQuotasNameTheField(t *testing.T) {
	month := core.Monthly(1, time.UTC)
	for want, limit := range map[string]core.Limit{
		"from: the day is 32":           month.From(32),
		"from: the day is -1":           month.From(-1),
		"from: only a calendar month":   core.PerHour(1).From(3),
		"the location to align to":      core.Monthly(1, nil),
		"ban: only a rate":              core.Semaphore(1).Ban(time.Hour, time.Hour),
		"ban: the first is 0s":          month.Ban(0, 0),
		"write 60*time.Second":          month.Ban(60, 3600),
		"ban: the longest is 0s":        month.Ban(time.Hour, 0),
		"warn: the share is 80 (8000%)": month.WarnAt(80),
		"warn: the share is 0":          month.WarnAt(0),
		"80% is 0.8":                    month.WarnAt(math.NaN()),
		"at most 1":                     month.WarnAt(math.Inf(1)),
	} {
		_, err := core.New(core.Config{Policy: core.Policy{limit}})
		expectError(t, err, want)
		_, err = core.Policy{limit}.MarshalText()
		expectError(t, err, want)
	}
}

func TestPolicyInJSON(t *testing.T) {
	var row struct{ Limits, None core.Policy }
	const text = `{"Limits":"10/s, fixed 9/month aligned UTC from 17 warn 80%","None":""}`
	if err := json.Unmarshal([]byte(text), &row); err != nil || row.Limits[1] != core.Monthly(9, time.UTC).From(17).WarnAt(0.8) {
		t.Fatalf("got %v, %v", row, err)
	}
	expectError(t, json.Unmarshal([]byte(`{"Limits":"10/s, lots"}`), &row), "lots")
	if again, err := json.Marshal(row); string(again) != text {
		t.Fatalf("got %s, %v", again, err)
	}
}

func TestAKnownPolicyAllocatesNothing(t *testing.T) {
	l, ctx := limiter(core.Blocked()), t.Context()
	var policies []core.Policy
	for n := range 5000 {
		policies = append(policies, core.Policy{core.PerSecond(1e6 + n), core.Monthly(1e9, time.FixedZone("office", 3600)).From(n%31 + 1)})
	}
	for _, policy := range policies[:100] { // equal to a known policy, with a zone that was made again
		policies = append(policies, core.Policy{policy[0], policy[1].Aligned(time.FixedZone("office", 3600))})
	}
	use := func(policy core.Policy) {
		permit, err := l.Acquire(ctx, core.Request{Key: "k", Policy: policy})
		if err != nil || permit.Usages()[0].Limit != policy[0] {
			t.Fatalf("%v: %v, %v", policy, permit.Usages(), err)
		}
	}
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() {
			for _, policy := range policies {
				use(policy)
			}
		})
	}
	wg.Wait()
	if allocs := testing.AllocsPerRun(100, func() {
		permit, _ := l.Acquire(ctx, core.Request{Key: "k", Policy: policies[7]})
		permit.Release()
	}); allocs > 0 {
		t.Errorf("%v allocations", allocs)
	}
}

func TestMemoryIsBoundedWhateverPoliciesCome(t *testing.T) {
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	before := heap()
	l := core.MustNew(core.Config{Policy: core.Policy{core.PerHour(1)}, MaxKeys: 500})
	l.Allow(t.Context(), "heavy")
	for i := range 40_000 {
		per := time.Hour + time.Duration(i+1)*time.Second // a new shape each time
		policy := core.Policy{core.TokenBucket(i+1, per), core.FixedWindow(9, per).Aligned(time.UTC)}
		if _, err := l.Acquire(t.Context(), core.Request{Key: strconv.Itoa(i), Policy: policy}); err != nil {
			t.Fatal(err)
		}
	}
	if grown := heap() - before; grown > 8<<20 {
		t.Errorf("the heap has grown by %d bytes", grown)
	}
	if l.Allow(t.Context(), "heavy") {
		t.Error("a key of the limiter's own policy was forgotten")
	}
}
