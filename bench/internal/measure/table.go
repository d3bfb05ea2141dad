package measure

import (
	"fmt"
	"io"
	"strings"
)

// A Table prints rows as Markdown, each as soon as it is measured.
type Table struct{ out io.Writer }

// NewTable prints the title and the column heads.
func NewTable(out io.Writer, title string, columns ...string) Table {
	fmt.Fprintf(out, "\n### %s\n\n| %s |\n|%s\n", title, strings.Join(columns, " | "), strings.Repeat("---|", len(columns)))
	return Table{out}
}

// Row prints one row.
func (t Table) Row(cells ...any) {
	for _, cell := range cells {
		fmt.Fprintf(t.out, "| %v ", cell)
	}
	fmt.Fprintln(t.out, "|")
}

// String gives the time and, if there are any, the allocations: "310 ns (2)".
func (r Result) String() string {
	if r.Allocs < 0.5 {
		return fmt.Sprintf("%.0f ns", r.Ns)
	}
	return fmt.Sprintf("%.0f ns (%.0f)", r.Ns, r.Allocs)
}

// A Ratio prints as "2.35x".
type Ratio float64

func (r Ratio) String() string { return fmt.Sprintf("%.2fx", float64(r)) }
