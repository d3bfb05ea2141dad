package breaker

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sony/gobreaker/v2"
)

// State is what a circuit does with calls.
type State int

// The states of a circuit.
const (
	Closed   = State(gobreaker.StateClosed)   // calls pass
	HalfOpen = State(gobreaker.StateHalfOpen) // one call passes, as a probe
	Open     = State(gobreaker.StateOpen)     // calls are refused
)

// String returns "closed", "half-open" or "open".
func (s State) String() string { return gobreaker.State(s).String() }

// A Circuit is one circuit as it was at some moment.
type Circuit struct {
	Key      string
	State    State
	Forced   bool          // held in State by ForceOpen or ForceClosed
	TimeLeft time.Duration // until an open circuit lets a probe through; 0 in other states and when forced
	InFlight int           // calls under way
	Counts                 // since the circuit was made
}

// Circuits lists the circuits in order of key.
func (t *Transport) Circuits() []Circuit {
	var list []Circuit
	for c := range t.circuits.all {
		list = append(list, c.snapshot())
	}
	slices.SortFunc(list, func(a, b Circuit) int { return strings.Compare(a.Key, b.Key) })
	return list
}

// Totals returns the counts of all circuits together, forgotten ones included.
func (t *Transport) Totals() Counts { return t.circuits.totals() }

// ForceOpen makes a circuit refuse every call until [Transport.Unforce]. The key need not have been
// called yet. Unless [Config.Key] is set, any URL of the upstream serves as its key.
func (t *Transport) ForceOpen(key string) error { return t.force(key, Open) }

// ForceClosed makes a circuit pass calls, however they end, until [Transport.Unforce]. MaxInFlight and
// the Limiter still apply. It takes a key as [Transport.ForceOpen] does.
func (t *Transport) ForceClosed(key string) error { return t.force(key, Closed) }

// Unforce returns a forced circuit to automatic control, closed and with no failures held against
// it. It does nothing to a circuit that is not forced.
func (t *Transport) Unforce(key string) error {
	parsed, err := t.parseKey(key)
	if err != nil {
		return err
	}
	if c := t.circuits.find(parsed); c != nil {
		c.unforce()
	}
	return nil
}

func (t *Transport) force(key string, state State) error {
	parsed, err := t.parseKey(key)
	if err != nil {
		return err
	}
	for {
		c, err := t.circuits.get(parsed)
		if err != nil {
			return fmt.Errorf("%w, so %s cannot be forced %v", err, parsed, state)
		}
		c.force(state)
		if t.circuits.find(parsed) == c { // else it was forgotten just before it was forced
			return nil
		}
	}
}
