package core_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/core"
)

var spellings = map[string][]string{
	"100/min": {
		"100/m", "100 per minute", "100 / Minute", " 100/MIN, ", "token 100/60s", "100r/m", "100 requests per minute",
		"100\u00a0per\t1 min", "100/min burst 100",
	},
	"10000/day":                           {"10_000/day", "10000/24h", "10000 PER 1d"},
	"3/90m":                               {"3/1h30m", "3/1.5h", "3 per 90 minutes"},
	"1/7d":                                {"1/week"},
	"10/s burst 20 queue 5 shadow":        {"shadow 10/s queue 5 burst 20", "10/sec Shadow Burst 20 QUEUE 5"},
	"leaky 10/s":                          {"Leaky 10/s queue 10"},
	"leaky 10/250ms queue 0":              nil,
	"fixed 5/day aligned Europe/Paris":    nil,
	"fixed 5/h aligned UTC":               {"fixed 5/hour aligned utc", "fixed 5/h aligned UTC+00:00"},
	"fixed 5/h aligned UTC+05:30":         nil,
	"sliding 5/10s, concurrent 3 queue 1": {"sliding 5/10s,concurrent 3 queue 1"},
	"unlimited":                           {"Unlimited"},
	"blocked shadow":                      nil,
}

func TestParsePolicy(t *testing.T) {
	for want, others := range spellings {
		for _, text := range append(others, want) {
			if policy, err := core.ParsePolicy(text); err != nil || policy.String() != want {
				t.Errorf("%q gives %q, %v; want %q", text, policy, err, want)
			}
		}
	}
	got, _ := core.ParsePolicy("10/s burst 20, fixed 10000/day, concurrent 3")
	if want := (core.Policy{core.PerSecond(10).Burst(20), core.FixedWindow(10000, 24*time.Hour), core.Semaphore(3)}); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if got := core.FixedWindow(1, time.Hour).Aligned(time.FixedZone("office", -3*3600)).String(); got != "fixed 1/h aligned UTC-03:00" {
		t.Errorf("a fixed zone prints as %q", got)
	}
}

var badTexts = map[string]string{
	"":                          "empty",
	"100":                       "expected a rate",
	"1,000/day":                 `"1,000" is ambiguous`,
	"1.000/day":                 `"1.000" is not a whole number`,
	"1 000/day":                 `"1 000" is not a whole number`,
	"10/M":                      "ambiguous",
	"10/month":                  "30d",
	"10/fortnight":              `"fortnight" is not a period`,
	"10/5":                      `"5" is not a period`,
	"10/999999999999d":          "too long",
	"99999999999999999999/s":    "too large",
	"0/s":                       "the number is 0",
	"-1/s":                      "the number is -1",
	"1/0s":                      "the period is 0s",
	"10/s burst":                "burst needs a value",
	"10/s burst 1 burst 2":      "given twice",
	"10/s burst 2 100/min":      "a comma starts the next limit",
	"fixed 1/h aligned Nowhere": "Nowhere",
	"blocked 5":                 `unexpected "5"`,
	"1/s, 2/s":                  "same kind and period",
	strings.Repeat("1/s,", 1e5): "400000 bytes",
}

func TestParsePolicyErrors(t *testing.T) {
	for text, want := range badTexts {
		_, err := core.ParsePolicy(text)
		expectError(t, err, want)
	}
}

// FuzzParsePolicy checks that whatever parses makes a working limiter, and prints as itself.
func FuzzParsePolicy(f *testing.F) {
	for text, others := range spellings {
		f.Add(strings.Join(append(others, text), "\n"))
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		policy, err := core.ParsePolicy(text)
		if err != nil {
			return
		}
		again, err := core.ParsePolicy(policy.String())
		if err != nil || again.String() != policy.String() {
			t.Fatalf("%q prints as %q, which gives %q, %v", text, policy, again, err)
		}
		blocked := slices.Contains(policy, core.Blocked())
		if limiter(policy...).Allow(t.Context(), "k") == blocked {
			t.Fatalf("%q is wrong about its first request", policy)
		}
	})
}
