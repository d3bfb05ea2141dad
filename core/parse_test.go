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
	"10000/day":                                  {"10_000/day", "10000/24h", "10000 PER 1d"},
	"3/90m":                                      {"3/1h30m", "3/1.5h", "3 per 90 minutes"},
	"1/7d":                                       {"1/week"},
	"10/s burst 20 queue 5 shadow":               {"shadow 10/s queue 5 burst 20", "10/sec Shadow Burst 20 QUEUE 5"},
	"leaky 10/s":                                 {"Leaky 10/s queue 10"},
	"leaky 10/250ms queue 0":                     nil,
	"fixed 5/day aligned Europe/Paris":           nil,
	"fixed 5/h aligned UTC":                      {"fixed 5/hour aligned utc", "fixed 5/h aligned UTC+00:00"},
	"fixed 5/h aligned UTC+05:30":                nil,
	"sliding 5/10s, concurrent 3 queue 1":        {"sliding 5/10s,concurrent 3 queue 1"},
	"leaky 1/500us":                              {"leaky 1/0.5ms"},
	"fixed 1000/month aligned UTC":               {"1000/month", "1000 per Month", "fixed 1000/1mo", "1000/month from 1"},
	"fixed 9/month aligned Europe/Paris from 17": {"9/month from 17 aligned Europe/Paris"},
	"sliding 5/15m ban 1m to 24h":                {"sliding 5/15m Ban 1 minute TO 1 day", "sliding 5/15m ban 60s to 1d"},
	"5/s ban 1h warn 0.1% shadow":                {"5/s warn 0.1 % ban 1h to 1h shadow"},
	"fixed 1000/day warn 57%":                    nil,
	"unlimited":                                  {"Unlimited"},
	"blocked shadow":                             nil,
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
	"":                                "empty",
	"100":                             "expected a rate",
	"1,000/day":                       `"1,000" is ambiguous`,
	"1.000/day":                       `"1.000" is not a whole number`,
	"1 000/day":                       `"1 000" is not a whole number`,
	"10/M":                            "ambiguous",
	"10/3 months":                     "30d",
	"sliding 10/month":                "sliding 10/30d",
	"1/month from 32":                 "from: the day is 32",
	"1/month from 0":                  "from: the day is 0",
	"1/day from 0":                    "only a calendar month",
	"concurrent 3 ban 1h":             "ban: only a rate",
	"blocked warn 5%":                 "warn: only a rate",
	"1/s ban 1h to 1m":                "ban: the longest is 1m0s",
	"1/s ban 0s":                      "ban: the first is 0s",
	"1/s ban 60":                      `a ban is like "ban 1h"`,
	"1/s ban 1m to":                   `a ban is like "ban 1h"`,
	"1/s warn 80":                     "such as 80%",
	"1/s warn 0.8":                    "such as 80%",
	"1/s warn 101%":                   "up to 100%",
	"10/fortnight":                    `"fortnight" is not a period`,
	"5/60ns":                          "at least 1ms",
	"5/86.4µs":                        "at least 1ms",
	"0.0/s":                           "the number is 0",
	"5/min sliding burst 3":           "only a token bucket has a burst",
	"100/day;10/M":                    `the period "M" is ambiguous`,
	"10/s burst=0":                    "the burst is 0",
	"concurrent 0":                    `"blocked" refuses everything`,
	"fixed 1/h aligned Europe/Pariss": `import _ "time/tzdata"`,
	"10/999999999999d":                "too long",
	"99999999999999999999/s":          "too large",
	"0/s":                             `"blocked" refuses everything, and "unlimited" admits`,
	"-1/s":                            "the number is -1",
	"1/0s":                            "the period is 0s",
	"10/s burst":                      "burst needs a value",
	"10/s burst 1 burst 2":            "given twice",
	"10/s burst 2 daily":              "a comma starts the next limit",
	"fixed 1/h aligned Nowhere":       "Nowhere",
	"blocked 5":                       `unexpected "5"`,
	"1/s, 2/s":                        "same kind and period",
	strings.Repeat("1/s,", 1e5):       "400000 bytes",
}

func TestParsePolicyErrors(t *testing.T) {
	for text, want := range badTexts {
		_, err := core.ParsePolicy(text)
		expectError(t, err, want)
	}
}

// foreignSpellings gives, for a policy, the texts whose error must show it.
var foreignSpellings = map[string][]string{
	"1/2s":                     {"0.5/s", "0.5 per second", "0.5rps"},
	"5/20s":                    {"2.5/10s"},
	"1000/h":                   {"1000-H", "1k/hour", "1e3/h", "1000 an hour", "1000 calls per hour", "1000 rph", "“1000/h”"},
	"5/min":                    {"5-M", "5 RPM", "5/60", "5 per 60", "5 in 60", "5 requests every 1m", "5 times a minute"},
	"100/s":                    {"100rps", "100 QPS", "rate=100r/s"},
	"10/s burst 20":            {"10/s burst=20", "10/s burst: 20", "10/s, burst 20", "10/s (burst 20)", "rate=10r/s burst=20 nodelay", "10/1 burst 20"},
	"100/day, 10/h":            {"100/day;10/hour", "100 per day; 10 per hour", "100/day and 10/h", "100/day 10/h", "100-D|10-H"},
	"sliding 5/min":            {"5/min sliding", "sliding window 5/min", "5/min (sliding-window)", "sliding: 5/min", "sliding 5/60"},
	"1/s, fixed 9/day queue 2": {"1/s, 9/day fixed queue 2", "1/s fixed 9/day queue=2"},
	"5/min ban 1m to 24h":      {"5/min ban 1m-24h", "5/min, ban 1m to 24h", "5/min ban=1m..24h", "5/min banned for 1m up to 24h"},
	"fixed 9/month aligned UTC from 17 warn 80%": {"9/month from the 17th warn at 80%", "9 monthly, from 17, warn: 80%"},
	"concurrent 3":                  {"3 concurrent", "semaphore 3", "concurrent=3"},
	"fixed 5/day aligned UTC+02:00": {"fixed 5/day aligned UTC+2", "fixed 5/day aligned utc+0200"},
}

func TestForeignSpellingsAreShownOurs(t *testing.T) {
	for ours, texts := range foreignSpellings {
		for _, text := range texts {
			_, err := core.ParsePolicy(text)
			expectError(t, err, `write it as "`+ours+`"`)
		}
	}
}

// FuzzParsePolicy checks that whatever parses makes a working limiter, and prints as itself.
func FuzzParsePolicy(f *testing.F) {
	for text, others := range spellings {
		f.Add(strings.Join(append(others, text), "\n"))
		f.Add(text)
	}
	for _, texts := range foreignSpellings {
		f.Add(texts[0])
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
