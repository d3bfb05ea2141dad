package redisstore_test

import (
	"fmt"
	"regexp"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/internal/testkit/redistest"
)

// These are version 1 of the format, which every later release must read. Never edit them.
const (
	v1Key   = "sluice:v1:{106}:api:K9gGyX8OAK8aH8Myj6djqQ"
	v1Value = "token-1s 946684800666667 1000 3:5;" +
		"leaky-1m 946684820000000 0 6:7;" +
		"fixed-1d-UTC+05:30 946751400000000 2;" +
		"sliding-1h-shadow 946688400000000 2 946688400000000:2;" +
		"concurrent 946688400000000 1 AAAAAAAAAAAAA:946688400000000:1;"
	v1Banned = "fixed-month-UTC-from-17 948067200000000 3;ban 946771260000000 60000 946684860000000;"
	v1Capped = "token-1h@1000:1000 946686600000000 0;token-1h 946688400000000 0 2:2;"
)

var v1Policy = core.Policy{
	core.PerSecond(3).Burst(5), core.LeakyBucket(6, time.Minute), core.FixedWindow(9, 24*time.Hour).Aligned(time.FixedZone("", 19800)),
	core.SlidingWindow(4, time.Hour).Shadow(), core.Semaphore(2),
}

func TestFormatVersion1(t *testing.T) {
	onEachServer(t, func(t *testing.T, addr string) {
		synctest.Test(t, func(t *testing.T) {
			ctx, client := t.Context(), dial(addr)
			defer client.Close()
			limiter := core.MustNew(core.Config{Name: "api", Policy: v1Policy, Store: openVirtual(t, addr, 0)})
			_, err := limiter.Acquire(ctx, core.Request{Key: key, Cost: 2})
			must(t, err)
			equal(t, "the keys", strings.Join(userKeys(t, client), " "), v1Key)
			written := regexp.MustCompile(` [A-Z2-7]{13}:`).ReplaceAllString(client.Get(ctx, v1Key).Val(), " AAAAAAAAAAAAA:")
			equal(t, "the value", written, v1Value)

			const fromLaterRelease = "novel-1s 946688400000000 7 any text;"
			must(t, client.Set(ctx, v1Key, v1Value+fromLaterRelease, 0).Err())
			must(t, limiter.Update(append(v1Policy[:1:1], v1Policy[2:]...), nil))
			permit, err := limiter.Acquire(ctx, core.Request{Key: key})
			must(t, err)
			for i, u := range permit.Usages() {
				equal(t, u.Name, u.Remaining, []int{2, 6, 1, 0}[i])
			}
			equal(t, "an unknown section is kept", strings.Contains(client.Get(ctx, v1Key).Val(), fromLaterRelease), true)
		})
	})
}

func TestFormatVersion1OfCappedUsage(t *testing.T) {
	onEachServer(t, func(t *testing.T, addr string) {
		synctest.Test(t, func(t *testing.T) {
			ctx, client := t.Context(), dial(addr)
			defer client.Close()
			limiter := core.MustNew(core.Config{
				Name: "api", Policy: core.Policy{core.PerHour(2)}, Plans: core.Plans{"pro": {core.PerHour(1000)}}, Store: openVirtual(t, addr, 0),
			})
			_, err := limiter.Acquire(ctx, core.Request{Key: key, Plan: "pro", Cost: 500})
			must(t, err)
			equal(t, "Allow under the small plan", limiter.Allow(ctx, key), false)
			equal(t, "the value", client.Get(ctx, v1Key).Val(), v1Capped)

			usages, err := limiter.Peek(ctx, core.Request{Key: key, Plan: "pro"})
			must(t, err)
			equal(t, "what remains of the large plan", usages[0].Remaining, 500)
		})
	})
}

func TestFormatVersion1OfMonthsAndBans(t *testing.T) {
	onEachServer(t, func(t *testing.T, addr string) {
		synctest.Test(t, func(t *testing.T) {
			ctx, client := t.Context(), dial(addr)
			defer client.Close()
			policy := core.Policy{core.Monthly(2, time.UTC).From(17).Ban(time.Minute, 24*time.Hour)}
			limiter := core.MustNew(core.Config{Name: "api", Policy: policy, Store: openVirtual(t, addr, 0)})
			_, err := limiter.Adjust(ctx, core.Request{Key: key}, 3)
			must(t, err)
			equal(t, "Allow", limiter.Allow(ctx, key), false)
			equal(t, "the value", client.Get(ctx, v1Key).Val(), v1Banned)

			const held = "novel-1s 946688400000000 7 any text;token-1s-queue 946688400000000 1 A:946688400000000:1;"
			must(t, client.Set(ctx, v1Key, v1Capped+held+v1Banned, 0).Err())
			must(t, limiter.Reset(ctx, core.Request{Key: key}))
			equal(t, "what Reset leaves", client.Get(ctx, v1Key).Val(), held)
		})
	})
}

// Processes of different releases count each other, and keep every section of a value in the form that
// the first release reads.
func TestFormatVersion1OfTheCensusAndOfRepayments(t *testing.T) {
	inFleet(t, 1, v1Policy[2:4], func(t *testing.T, f *fleet) {
		m, client := f.members[0], dialVirtual(f.addr)
		defer client.Close()
		matches := func(key, pattern string) {
			if value := client.Get(t.Context(), key).Val(); !regexp.MustCompile(pattern).MatchString(value) {
				t.Errorf("%s is %q", key, value)
			}
		}
		matches("sluice:v1:{fleet}:processes:api", `^concurrent \d{15} 1 16x[A-Z2-7]{13}:\d{15}:1;$`)
		m.set(unreachable)
		equal(t, "admitted", m.inTurn(key, 2), 2)
		f.heal()
		matches(v1Key, `^fixed-1d-UTC\+05:30 946751400000000 2;sliding-1h-shadow \d{15} 2 \d{15}:2;$`)
	})
}

func TestEveryKeyExpires(t *testing.T) {
	t.Parallel()
	server := redistest.Must(t, redistest.Start)
	r := join(t, dial(server.Addr), patient, v1Policy...)
	must(t, r.try(key))
	eventually(t, "the survey", func() bool { return len(server.Admin.Keys(t.Context(), "*survey*").Val()) > 0 })
	for _, key := range server.Admin.Keys(t.Context(), "*").Val() {
		equal(t, key+" has a TTL", server.Admin.TTL(t.Context(), key).Val() != -1, true)
	}
}

func TestKeysExpireAfterTheirLastLimit(t *testing.T) {
	t.Parallel()
	server := redistest.Must(t, redistest.Start)
	ttl := func() time.Duration { return server.Admin.PTTL(t.Context(), v1Key).Val() }
	fast := join(t, dial(server.Addr), patient, core.PerSecond(3).Burst(1))
	eventually(t, "a key with a TTL", func() bool { return fast.try(key) == nil && ttl() > 0 })
	eventually(t, "the key to expire", func() bool { return len(userKeys(t, server.Admin)) == 0 })

	must(t, join(t, dial(server.Addr), patient, core.FixedWindow(1, time.Hour)).try(key))
	must(t, fast.try(key))
	if ttl := ttl(); ttl < 59*time.Minute || ttl > time.Hour+2*time.Second {
		t.Fatalf("the TTL is %v, want that of the hour's window", ttl)
	}
}

func TestForeignValuesHarmNoOtherKey(t *testing.T) {
	t.Parallel()
	soon := time.Now().Add(time.Hour).UnixMicro()
	huge := strings.Repeat("9", 400)
	plants := [][]any{{"lpush", v1Key, "x"}, {"hset", v1Key, "a", "b"}}
	for _, value := range []string{
		"", "hello", "42", "\x00\xff;;; ;", "token-1h " + huge + " 0 2:2;",
		"token-1h @ 0 0:0;", "token-1h @ " + huge + " 2:2;", "token-1h @ 0 " + huge + ":1;", "token-1h @ 0 x;",
		"sliding-1h @ 1 junk;", "sliding-1h @ 1 1:" + huge + ";", "concurrent @ 1 A:@:" + huge + ";", "concurrent @ 9 x;",
	} {
		plants = append(plants, []any{"set", v1Key, strings.ReplaceAll(value, "@", fmt.Sprint(soon))})
	}
	server := redistest.Must(t, redistest.Start)
	for _, plant := range plants {
		must(t, server.Admin.FlushAll(t.Context()).Err())
		must(t, server.Admin.Do(t.Context(), plant...).Err())
		r := joinWith(t, dial(server.Addr), patient, core.Config{
			Policy: core.Policy{core.PerHour(2), core.SlidingWindow(2, time.Hour), core.Semaphore(9)}, FailClosed: true,
		})
		var wg sync.WaitGroup
		for _, k := range []string{"a", "b", key, "c", "d"} {
			wg.Go(func() {
				if got := r.burst(k, 3); got != 2 {
					t.Errorf("with %q planted, key %s had %d admitted, want 2", plant, k, got)
				}
			})
		}
		wg.Wait()
		r.reported()
	}
}
