package core_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sluice/sluice/core"
)

func ExampleShedder() {
	// The zero config is the usual one. A ceiling of 1 makes a refusal easy to show.
	shedder := core.MustNewShedder(core.ShedderConfig{Max: 1, MaxWait: time.Millisecond})

	permit, err := shedder.Acquire(context.Background(), core.PriorityNormal)
	if err != nil {
		return
	}
	defer permit.Release()

	_, err = shedder.Acquire(context.Background(), core.PriorityLow)
	fmt.Println(errors.Is(err, core.ErrOverloaded), shedder.Stats().InFlight)
	// Output: true 1
}
