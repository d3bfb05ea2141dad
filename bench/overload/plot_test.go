package overload

import (
	"strings"
	"testing"
)

func TestPlotHasAPanelForEachContestant(t *testing.T) {
	var svg strings.Builder
	if err := Plot(&svg); err != nil {
		t.Fatal(err)
	}
	for _, c := range contestants {
		if !strings.Contains(svg.String(), ">"+c.name+"<") {
			t.Errorf("no panel for %s", c.name)
		}
	}
}
