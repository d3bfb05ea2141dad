package overload

import (
	"errors"
	"os"
	"testing"
	"time"
)

// This is the short form of the suite "postgres": its hardest row, with Shed(). Without protection most
// of the possible queries are lost. The start of the trouble weighs more in so short a run,
// so the goal is lower than the suite's.
func TestShedProtectsARealDatabaseAndLeavesTheCacheAlone(t *testing.T) {
	db, err := startPostgres()
	if errors.Is(err, errNoPostgres) && os.Getenv("CI") != "true" {
		t.Skip(err)
	}
	if err != nil {
		t.Fatal(err)
	}
	defer db.stop()
	l := slowDatabase(deafQueryPath, 0.25, 15*time.Second)
	queries, cached, err := l.attack(true, db.dataSource())
	if err != nil {
		t.Fatal(err)
	}
	if goodput, served := queries[1].goodput(l.stages[1]), cached[1].served(); goodput < 0.75 || served < 0.99 || queries[0].refused > 0 {
		t.Errorf("the queries' goodput is %.2f, %.2f of cached requests were served, and %d were refused in good health", goodput, served, queries[0].refused)
	}
}
