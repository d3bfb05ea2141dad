package breaker_test

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sluice/sluice/breaker"
	"github.com/sluice/sluice/internal/testkit/breakersim"
)

const ms = time.Millisecond

// steadily starts ten calls a second for the given time, and waits for them all to end.
func steadily(length time.Duration, call func(i int)) {
	var wg sync.WaitGroup
	defer wg.Wait()
	for i := range int(length / (100 * ms)) {
		wg.Go(func() { call(i) })
		time.Sleep(100 * ms)
	}
}

func TestHungUpstreamOpensTheCircuit(t *testing.T) {
	deadline := func(d time.Duration) func(*rig) { return func(r *rig) { r.getWithin(d) } }
	hangUp := func(d time.Duration) func(*rig) { return func(r *rig) { r.getAndCancel(d, hostA) } }
	for name, test := range map[string]struct {
		call        func(*rig)
		known, cold int64 // the most calls of 6,000 that may be sent, with and without earlier answers
	}{
		"hang up at 30 s": {hangUp(30 * time.Second), 330, 330},
		"hang up at 1 s":  {hangUp(time.Second), 30, 330},
		"10 ms deadline":  {deadline(10 * ms), 120, 330},
		"hang up at 9 ms": {hangUp(9 * ms), 120, 330},
		"150 ms deadline": {deadline(150 * ms), 30, 330},
		"10 s deadline":   {deadline(10 * time.Second), 120, 120},
		"1 h deadline":    {deadline(time.Hour), 330, 630},
		"no deadline":     {func(r *rig) { r.get(hostA) }, 330, 630},
	} {
		for answers, most := range map[int]int64{200: test.known, 0: test.cold} {
			withRig(t, breaker.Config{}, func(r *rig) {
				r.calls(answers, after(100*ms, ok))
				r.answer(hung)
				steadily(10*time.Minute, func(int) { test.call(r) })
				time.Sleep(5 * time.Second) // for a witness to end
				sent, totals := r.arrived.Load()-int64(answers), r.Totals()
				if sent > most || totals.Failures < 5 || totals.Failures > uint64(sent) {
					t.Errorf("%s, after %d answers: %d calls were sent, want at most %d; %+v", name, answers, sent, most, totals)
				}
			})
		}
	}
}

func TestCallThatIsCountedAsHungGoesOn(t *testing.T) {
	withRig(t, breaker.Config{}, func(r *rig) {
		r.answer(after(2*time.Minute, ok))
		burst := func() { together(5, func() { r.wantStatus(r.getWithin(time.Hour), 200) }) }
		go burst()
		time.Sleep(time.Minute)
		r.wantState(breaker.Open)
		time.Sleep(61 * time.Second)
		r.wantTotals(breaker.Counts{Failures: 5})

		r.getWithin(time.Hour) // by now it is known how long answers take
		go burst()
		time.Sleep(119 * time.Second)
		r.wantState(breaker.Closed)
		time.Sleep(2 * time.Second)
	})
}

func TestOneSlowAnswerHidesNoHang(t *testing.T) {
	withRig(t, breaker.Config{}, func(r *rig) {
		r.calls(200, after(10*ms, ok))
		r.calls(1, after(5*time.Second, ok))
		r.answer(hung)
		steadily(35*time.Second, func(int) { r.getWithin(time.Second) })
		r.wantState(breaker.Open)
	})
}

func TestGivingUpAfterSlowCallIsAFailure(t *testing.T) {
	withRig(t, breaker.Config{SlowCall: time.Second}, func(r *rig) {
		r.answer(hung)
		together(5, func() { r.getAndCancel(2*time.Second, hostA) })
		r.wantState(breaker.Open)
	})
}

func TestImpatientCallersOpenNothing(t *testing.T) {
	for _, answers := range []int{0, 200} {
		withRig(t, breaker.Config{}, func(r *rig) {
			r.calls(answers, after(100*ms, ok))
			r.answer(after(100*ms, ok))
			steadily(10*time.Minute, func(int) { equal(t, "took", r.getWithin(10*ms).took, 10*ms) })
			time.Sleep(time.Second)
			if got := r.Totals(); got.Failures+got.Refusals > 0 || got.Successes > uint64(answers)+240 {
				t.Errorf("after %d answers: %+v, want only the successes of a few witnesses", answers, got)
			}
		})
	}
}

func TestSlowUpstreamThatMostCallersLeave(t *testing.T) {
	for _, leaveAfter := range []time.Duration{100 * ms, 2 * time.Second, 10 * time.Second} {
		withRig(t, breaker.Config{}, func(r *rig) {
			r.answer(after(40*time.Second, ok))
			steadily(5*time.Minute, func(i int) {
				if i%10 == 3 {
					r.get(hostA)
				} else {
					r.getAndCancel(leaveAfter, hostA)
				}
			})
			totals := r.Totals()
			equal(t, "successes", totals.Successes, 300)
			equal(t, "refusals", totals.Refusals, 0)
		})
	}
}

func TestQuickRefusalsDoNotMakeAnUpstreamLookFast(t *testing.T) {
	withRig(t, breaker.Config{}, func(r *rig) {
		r.calls(1, after(3*time.Second, ok))
		r.calls(200, status(429))
		r.answer(after(3*time.Second, ok))
		together(10, func() { r.getWithin(2 * time.Second) })
		r.wantTotals(breaker.Counts{Successes: 201})
	})
}

func TestFailuresThatComeTogether(t *testing.T) {
	var refused reply = func(*http.Request) (*http.Response, error) {
		return nil, &net.OpError{Op: "dial", Err: errors.New("refused")}
	}
	brokenLater := withBody(ok, func(*http.Request) io.Reader {
		return readerFunc(func([]byte) (int, error) { time.Sleep(ms); return 0, errReset })
	})
	for name, test := range map[string]struct {
		reply        reply
		calls, waves int // the circuit opens with the last wave
	}{
		"lost connections":    {after(ms, unreachable), 3, 5},
		"large ones":          {after(ms, unreachable), 100, 2},
		"lost streams":        {brokenLater, 3, 5},
		"many lost streams":   {brokenLater, 100, 2},
		"500s":                {after(ms, down), 5, 1},
		"failures to dial":    {after(ms, refused), 5, 1},
		"calls that time out": {hung, 5, 1},
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, breaker.Config{}, func(r *rig) {
				r.calls(1, ok)
				r.answer(test.reply)
				for range test.waves {
					r.wantState(breaker.Closed)
					together(test.calls, func() { r.get(hostA) })
				}
				r.wantState(breaker.Open)
				equal(t, "failures", r.Totals().Failures, uint64(test.calls*test.waves))
			})
		})
	}
}

func TestBodyThatItsCallerGivesUpOn(t *testing.T) {
	// events gives n bytes with a pause before each, and then stalls.
	events := func(n int, pause time.Duration) reply {
		return withBody(status(200, "Content-Type", "text/event-stream"), func(req *http.Request) io.Reader {
			return io.MultiReader(io.LimitReader(readerFunc(func(p []byte) (int, error) {
				select {
				case <-time.After(pause):
					return copy(p, "x"), nil
				case <-req.Context().Done():
					return 0, req.Context().Err()
				}
			}), int64(n)), stalledBody(req))
		})
	}
	var sized reply = func(req *http.Request) (*http.Response, error) {
		resp, err := stalls(req)
		resp.ContentLength = 100
		return resp, err
	}
	const s = time.Second
	for name, test := range map[string]struct {
		reply            reply
		deadline, hangUp time.Duration
		want             breaker.State
	}{
		"a flowing stream":          {events(1000, 70*ms), 10 * s, 0, breaker.Closed},
		"one with long pauses":      {events(1000, 15*s), 59 * s, 0, breaker.Closed},
		"one that has yet to begin": {events(1000, 3*s), 2 * s, 0, breaker.Closed},
		"one that stalled":          {events(3, 70*ms), 10 * s, 0, breaker.Open},
		"a quiet one, hung up on":   {events(3, 70*ms), 0, time.Hour, breaker.Closed},
		"a sized body, by deadline": {sized, s, 0, breaker.Open},
		"a sized body, hung up on":  {sized, 0, s, breaker.Open},
		"one given no time":         {sized, 10 * ms, 0, breaker.Closed},
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, breaker.Config{}, func(r *rig) {
				r.answer(test.reply)
				for range 5 {
					if test.deadline > 0 {
						r.getWithin(test.deadline)
					} else {
						r.getAndCancel(test.hangUp, hostA)
					}
				}
				r.wantState(test.want)
			})
		})
	}
}

func TestErrorTextDecidesNothing(t *testing.T) {
	withRig(t, breaker.Config{}, func(r *rig) {
		r.calls(5, func(*http.Request) (*http.Response, error) {
			return nil, errors.New(`malformed HTTP response "net/http: invalid header field name"`)
		})
		r.wantState(breaker.Open)
	})
}

func TestProbePassesTheHungCallsThatFillMaxInFlight(t *testing.T) {
	withRig(t, breaker.Config{MaxInFlight: 5}, func(r *rig) {
		ctx, cancel := context.WithTimeout(r.Context(), time.Hour)
		defer synctest.Wait()
		defer cancel()
		r.answer(hung)
		go together(5, func() { r.do(request(ctx, "POST", hostA, strings.NewReader("payload"))) })
		time.Sleep(time.Minute)
		r.wantRefused(r.get(hostA), 10*time.Second)
		time.Sleep(10 * time.Second)
		r.wantStatus(r.calls(1, ok), 200)
		r.wantState(breaker.Closed)
	})
}

func TestSimulatedOutages(t *testing.T) {
	// The largest shares of calls that may be sent while the upstream is dead, and refused while it is
	// healthy, whoever calls. An upstream that is not listed is never dead, and nothing may be refused.
	bounds := map[string]struct{ sent, refused float64 }{
		"70% errors":          {0.15, 0},
		"hangs":               {0.07, 0},
		"hung from the start": {0.11, 0},
		"flapping":            {0.72, 0.25},
	}
	wrap := func(base http.RoundTripper) http.RoundTripper {
		return must(breaker.NewTransport(base, breaker.Config{}))
	}
	for _, upstream := range breakersim.Upstreams {
		for _, callers := range breakersim.AllCallers {
			synctest.Test(t, func(t *testing.T) {
				got, most := breakersim.Run(7, upstream, callers, wrap), bounds[upstream.Name]
				time.Sleep(time.Minute) // for any witness to end
				if float64(got.SentToDead) > most.sent*float64(got.WhileDead) ||
					float64(got.RefusedHealthy) > most.refused*float64(got.WhileHealthy) {
					t.Errorf("%s, %s: got %+v, want shares of at most %+v", upstream.Name, callers.Name, got, most)
				}
			})
		}
	}
}
