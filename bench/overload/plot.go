package overload

import (
	"fmt"
	"image/color"
	"io"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgsvg"

	"github.com/sluice/sluice/internal/testkit/overloadsim"
)

const (
	plotWidth, plotHeight = 11 * vg.Inch, 2.9 * vg.Inch
	plotMargin            = 8 * vg.Inch / 72
)

var (
	possibleColor = color.Gray{Y: 0xe2}
	peerColor     = color.RGBA{R: 0xc2, G: 0x57, B: 0x1a, A: 0xff}
	shedderColor  = color.RGBA{R: 0x0b, G: 0x62, B: 0xc4, A: 0xff}
)

// Plot writes an SVG of goodput over time in the slow-database scenario, a panel for each contestant.
func Plot(out io.Writer) error {
	plot.DefaultFont = font.Font{Typeface: "Liberation", Variant: "Sans"}
	s := overloadsim.SlowDatabase()
	panels := make([]*plot.Plot, len(contestants))
	for i, c := range contestants {
		ink := peerColor
		if i == len(contestants)-1 {
			ink = shedderColor
		}
		var err error
		if panels[i], err = panel(s, c, ink); err != nil {
			return fmt.Errorf("%s: %w", c.name, err)
		}
	}

	svg := vgsvg.New(plotWidth, plotHeight)
	page := draw.New(svg)
	page.SetColor(color.White) // for pages with a dark theme
	page.Fill(page.Path())
	caption := panels[0].Title.TextStyle
	caption.Font.Size = 12
	page.FillText(caption, vg.Point{X: plotWidth / 2, Y: plotHeight - plotMargin},
		"Answers in time, per second. The database is ten times slower from 60 to 120 s. Grey is the most possible.")
	tiles := draw.Tiles{Rows: 1, Cols: len(panels), PadX: 2 * plotMargin, PadTop: 4.5 * plotMargin, PadBottom: plotMargin, PadLeft: plotMargin, PadRight: plotMargin}
	for i, canvas := range plot.Align([][]*plot.Plot{panels}, tiles, page)[0] {
		panels[i].Draw(canvas)
	}
	_, err := svg.WriteTo(out)
	return err
}

func panel(s overloadsim.Scenario, c contestant, ink color.Color) (*plot.Plot, error) {
	result := simulate(s, 1, c)
	phaseLength := len(result.PerSecond) / len(s.Phases)
	var actual, possible plotter.XYs
	for second, answers := range result.PerSecond {
		actual = append(actual, plotter.XY{X: float64(second) + 0.5, Y: float64(answers)})
	}
	for i, phase := range s.Phases {
		most := min(phase.Rate, s.Capacity(i))
		possible = append(possible, plotter.XY{X: float64(i * phaseLength), Y: most}, plotter.XY{X: float64((i + 1) * phaseLength), Y: most})
	}
	area, err := plotter.NewLine(possible)
	if err != nil {
		return nil, err
	}
	area.FillColor, area.Width = possibleColor, 0
	line, err := plotter.NewLine(actual)
	if err != nil {
		return nil, err
	}
	line.Color, line.Width = ink, 1.2

	p := plot.New()
	p.Add(area, line)
	p.Title.Text = fmt.Sprintf("%s\n%.0f%% while slow, %.0f%% after", c.name, 100*result.Phases[1].Goodput, 100*result.Phases[2].Goodput)
	p.Title.TextStyle.Font.Size, p.Title.Padding = 10, plotMargin/2
	p.X.Tick.Marker = ticks(phaseLength, len(s.Phases), "%d s")
	p.Y.Tick.Marker = ticks(500, 4, "%d")
	p.X.Tick.Label.Font.Size, p.Y.Tick.Label.Font.Size = 8, 8
	p.Y.Min, p.Y.Max = 0, 2100
	return p, nil
}

func ticks(step, steps int, format string) (marks plot.ConstantTicks) {
	for i := range steps + 1 {
		marks = append(marks, plot.Tick{Value: float64(i * step), Label: fmt.Sprintf(format, i*step)})
	}
	return marks
}
