package admin

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// The size of a chart's viewBox in web/now.html.
const chartWidth, chartHeight = 600, 100

// A traffic is one part's requests, now and over the last ten minutes.
type traffic struct {
	Now         rates
	Peak        float64   // the highest total rate, which is the top of the chart
	LastRefused time.Time // to within sampleEvery; zero if not in these ten minutes
	steps       []step
}

// rates are a sample's counters, per second.
type rates struct{ Passed, Troubled, Refused float64 }

// Total is the rate of all requests.
func (r rates) Total() float64 { return r.Passed + r.Troubled + r.Refused }

// A step is the time between two samples, as a stretch of the chart's width.
type step struct {
	from, to float64
	rates
}

func newTraffic(series []sample, now sample) (t traffic) {
	older := func(age time.Duration) int { // how many samples are older than this
		n, _ := slices.BinarySearchFunc(series, now.at.Add(-age), func(s sample, at time.Time) int { return s.at.Compare(at) })
		return n
	}
	t.Now = ratesBetween(series[min(older(present), len(series)-1)], now)

	// A very short last step would be a spike of noise, so it is joined to the one before.
	series = append(slices.Clone(series[:max(older(sampleEvery/2), 1)]), now)
	x := func(s sample) float64 {
		return max(0, chartWidth*(1-now.at.Sub(s.at).Seconds()/historySpan.Seconds()))
	}
	for i, end := range series[1:] {
		r := ratesBetween(series[i], end)
		t.steps, t.Peak = append(t.steps, step{x(series[i]), x(end), r}), max(t.Peak, r.Total())
		if r.Refused > 0 {
			t.LastRefused = end.at
		}
	}
	return t
}

func ratesBetween(a, b sample) rates {
	rate := func(before, after uint64) float64 {
		return float64(after-min(before, after)) / max(b.at.Sub(a.at).Seconds(), 1)
	}
	return rates{rate(a.passed, b.passed), rate(a.troubled, b.troubled), rate(a.refused, b.refused)}
}

// A layer is one colour of a chart.
type layer struct{ Class, Path string }

// Layers returns the chart as SVG paths, to be painted in order. Refusals are at the bottom, where a small
// change is easiest to see.
func (t traffic) Layers() []layer {
	return []layer{
		{"passed", t.outline(rates.Total)},
		{"troubled", t.outline(func(r rates) float64 { return r.Refused + r.Troubled })},
		{"refused", t.outline(func(r rates) float64 { return r.Refused })},
	}
}

func (t traffic) outline(rate func(rates) float64) string {
	const leastVisible = 4 // so that one refusal among thousands still shows
	var path strings.Builder
	for _, s := range t.steps {
		if r := rate(s.rates); r > 0 {
			fmt.Fprintf(&path, "M%.0f %dV%.0fH%.0fV%[2]dz", s.from, chartHeight, chartHeight-max(chartHeight*r/t.Peak, leastVisible), s.to)
		}
	}
	return path.String()
}
