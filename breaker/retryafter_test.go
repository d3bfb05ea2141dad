package breaker_test

import (
	"math/big"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/breaker"
)

// FuzzRetryAfter sees how a Retry-After was read by how long it pauses a circuit.
func FuzzRetryAfter(f *testing.F) {
	for _, value := range []string{
		"", "0", "7", " 7 ", "007", "-7", "+7", "7.5", "1e3", "7, 8", "9223372037", "18446744073709551616",
		"Sat, 01 Jan 2000 00:00:30 GMT", "Saturday, 01-Jan-00 00:00:30 GMT", "Sat Jan  1 00:00:30 2000",
		"Fri, 31 Dec 1999 00:00:00 GMT", "Fri, 31 Dec 9999 23:59:59 GMT", "Mon, 01 Jan 0001 00:00:00 GMT",
	} {
		f.Add(value)
	}
	const openFor, maxOpenFor = 1500 * time.Millisecond, time.Hour
	digits := regexp.MustCompile(`^[0-9]+$`)

	f.Fuzz(func(t *testing.T, value string) {
		withRig(t, breaker.Config{PauseOn429: true, OpenFor: openFor, MaxOpenFor: maxOpenFor}, func(r *rig) {
			want, trimmed := openFor, strings.TrimSpace(value)
			if date, err := http.ParseTime(trimmed); err == nil {
				want = max(0, min(time.Until(date), maxOpenFor))
			} else if digits.MatchString(trimmed) {
				want = maxOpenFor
				if n, _ := new(big.Int).SetString(trimmed, 10); n.Cmp(big.NewInt(3600)) < 0 {
					want = time.Duration(n.Int64()) * time.Second
				}
			}
			if want > 0 {
				want = max(want, time.Millisecond)
			}
			r.calls(1, status(429, "Retry-After", value))
			equal(r.T, "pause", r.circuit(hostA).TimeLeft, want)
		})
	})
}
