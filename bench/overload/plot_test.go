package overload

import (
	"strings"
	"testing"
)

func TestPlotHasAPanelForEachPool(t *testing.T) {
	var svg strings.Builder
	if err := Plot(&svg); err != nil {
		t.Fatal(err)
	}
	for _, panel := range plotPanels {
		if !strings.Contains(svg.String(), ">"+panel.pool+"<") {
			t.Errorf("no panel for %s", panel.pool)
		}
	}
}
