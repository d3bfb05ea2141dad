package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"
)

func (s *servers) tokenScene(out io.Writer) error {
	var clock time.Duration
	for _, pause := range []time.Duration{0, 420 * time.Millisecond, time.Second} {
		time.Sleep(pause)
		clock += pause
		answers, err := volley(s.gin.URL+"/search", 8)
		if err != nil {
			return err
		}
		passed := len(slices.DeleteFunc(answers, answer.refused))
		fmt.Fprintf(out, "  %.1f s  %s%s  %d of 8 pass\n", clock.Seconds(), strings.Repeat("●", passed), strings.Repeat("·", 8-passed), passed)
	}
	return nil
}

func (s *servers) leakyScene(out io.Writer) error {
	return timeline(out, s.echo.URL+"/paced/send", 8, 0)
}

func (s *servers) semaphoreScene(out io.Writer) error {
	return timeline(out, s.echo.URL+"/export", 6, exportTime)
}

// timeline sends n requests at once, and draws how long each waited and then worked.
func timeline(out io.Writer, url string, n int, work time.Duration) error {
	const cell = 20 * time.Millisecond
	answers, err := volley(url, n)
	if err != nil {
		return err
	}
	refused := 0
	for _, a := range answers {
		if a.refused() {
			refused++
			continue
		}
		bar := strings.Repeat("·", int((a.took-work)/cell)) + strings.Repeat("█", max(int(work/cell), 1))
		fmt.Fprintf(out, "  %-32s done at %3d ms\n", bar, a.took.Milliseconds())
	}
	if refused > 0 {
		fmt.Fprintf(out, "  %d more found the queue full, and got 429 at once\n", refused)
	}
	return nil
}

func (s *servers) refusalScene(out io.Writer) error {
	for range 3 {
		a, err := ask(s.gin.URL + "/quota")
		if err != nil {
			return err
		}
		fmt.Fprintf(out, "  %d  RateLimit: %s", a.status, a.header.Get("RateLimit"))
		if a.refused() {
			fmt.Fprintf(out, "  Retry-After: %s\n  %s", a.header.Get("Retry-After"), a.body)
		}
		fmt.Fprintln(out)
	}
	return nil
}

type answer struct {
	status int
	header http.Header
	body   []byte
	took   time.Duration
}

func (a answer) refused() bool { return a.status != http.StatusOK }

func ask(url string) (answer, error) {
	resp, err := http.Get(url)
	if err != nil {
		return answer{}, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	return answer{status: resp.StatusCode, header: resp.Header, body: body}, err
}

// volley sends n requests at once, and returns the answers in the order that they came.
func volley(url string, n int) ([]answer, error) {
	answers, errs := make([]answer, n), make([]error, n)
	start := time.Now()
	var wg sync.WaitGroup
	for i := range n {
		wg.Go(func() {
			answers[i], errs[i] = ask(url)
			answers[i].took = time.Since(start)
		})
	}
	wg.Wait()
	slices.SortFunc(answers, func(a, b answer) int { return cmp.Compare(a.took, b.took) })
	return answers, errors.Join(errs...)
}
