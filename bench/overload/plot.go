package overload

import (
	"fmt"
	"image/color"
	"io"
	"time"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgsvg"

	"github.com/sluice/sluice/internal/testkit/overloadsim"
)

const (
	plotWidth, plotHeight = 11 * vg.Inch, 3.1 * vg.Inch
	plotTop               = 300 // answers a second
	plotMargin            = 8 * vg.Inch / 72
)

var (
	possibleColor = color.Gray{Y: 0xe2}
	cachedColor   = color.RGBA{R: 0xc2, G: 0x57, B: 0x1a, A: 0xff}
	queryColor    = color.RGBA{R: 0x0b, G: 0x62, B: 0xc4, A: 0xff}
)

// A plotted is one panel of the plot.
type plotted struct {
	contestant
	waiting overloadsim.Waiting
	pool    string
}

var plotPanels = []plotted{
	{unprotected, overloadsim.SQL, "database/sql, context"},
	{unprotected, overloadsim.SQLNoContext, "database/sql, no context"},
	{unprotected, overloadsim.InOrder, "first in, first out"},
	{shed, overloadsim.SQLNoContext, "database/sql, no context"},
	{shed, overloadsim.InOrder, "first in, first out"},
}

// Plot writes an SVG of the answers over time in a service whose database slows down, with a panel for
// each kind of pool, without protection and with it.
func Plot(out io.Writer) error {
	plot.DefaultFont = font.Font{Typeface: "Liberation", Variant: "Sans"}
	panels := make([]*plot.Plot, len(plotPanels))
	for i, p := range plotPanels {
		var err error
		if panels[i], err = p.draw(); err != nil {
			return fmt.Errorf("%s, %s: %w", p.name, p.pool, err)
		}
	}

	svg := vgsvg.New(plotWidth, plotHeight)
	page := draw.New(svg)
	page.SetColor(color.White) // for pages with a dark theme
	page.Fill(page.Path())
	caption := panels[0].Title.TextStyle
	caption.Font.Size = 11
	page.FillText(caption, vg.Point{X: plotWidth / 2, Y: plotHeight - plotMargin},
		"Answers a second: queries blue, cached orange. The database is ten times slower from 20 to 80 s; grey is what it can answer.")
	tiles := draw.Tiles{Rows: 1, Cols: len(panels), PadX: 2 * plotMargin, PadTop: 4.5 * plotMargin, PadBottom: plotMargin, PadLeft: plotMargin, PadRight: plotMargin}
	for i, canvas := range plot.Align([][]*plot.Plot{panels}, tiles, page)[0] {
		panels[i].Draw(canvas)
	}
	_, err := svg.WriteTo(out)
	return err
}

func (panel plotted) draw() (*plot.Plot, error) {
	s := overloadsim.CachedAndDatabase(panel.waiting)
	result := simulate(s, 1, panel.server)
	var possible plotter.XYs
	for second := range result.PerSecond["db"] {
		_, fits := s.RatesAt(time.Duration(second) * time.Second)
		possible = append(possible, plotter.XY{X: float64(second), Y: fits[0]}, plotter.XY{X: float64(second + 1), Y: fits[0]})
	}
	area, err := plotter.NewLine(possible)
	if err != nil {
		return nil, err
	}
	area.FillColor, area.Width = possibleColor, 0
	p := plot.New()
	p.Add(area)
	for _, series := range []struct {
		group string
		ink   color.Color
	}{{"cached", cachedColor}, {"db", queryColor}} {
		var points plotter.XYs
		for second, answers := range result.PerSecond[series.group] {
			points = append(points, plotter.XY{X: float64(second) + 0.5, Y: min(float64(answers), plotTop)})
		}
		line, err := plotter.NewLine(points)
		if err != nil {
			return nil, err
		}
		line.Color, line.Width = series.ink, 1.1
		p.Add(line)
	}
	p.Title.Text = fmt.Sprintf("%s\n%s\nqueries %.0f%%, cached %.0f%%", panel.name, panel.pool, 100*result.Goodput["db"], 100*result.Served["cached"])
	p.Title.TextStyle.Font.Size, p.Title.Padding = 10, plotMargin/2
	p.X.Tick.Marker = ticks(20, 4, "%d s")
	p.Y.Tick.Marker = ticks(100, 3, "%d")
	p.X.Tick.Label.Font.Size, p.Y.Tick.Label.Font.Size = 8, 8
	p.Y.Min, p.Y.Max = 0, plotTop
	return p, nil
}

func ticks(step, steps int, format string) (marks plot.ConstantTicks) {
	for i := range steps + 1 {
		marks = append(marks, plot.Tick{Value: float64(i * step), Label: fmt.Sprintf(format, i*step)})
	}
	return marks
}
