package core

import (
	"errors"
	"fmt"
	"strings"
)

// A Policy is limits that a request must pass together: all pass, or none is charged. At most one
// may have a queue, and no two may have the same shape: kind, period, alignment and whether it is a shadow.
type Policy []Limit

// Plans gives a policy for each named plan.
type Plans map[string]Policy

// String returns the policy as [ParsePolicy] reads it.
func (p Policy) String() string {
	texts := make([]string, len(p))
	for i, l := range p {
		texts[i] = l.String()
	}
	return strings.Join(texts, ", ")
}

// MarshalText returns [Policy.String], or an error if [Policy.UnmarshalText] would refuse that.
func (p Policy) MarshalText() ([]byte, error) {
	if len(p) > 0 {
		if err := p.validate(); err != nil {
			return nil, fmt.Errorf("sluice: %w", err)
		}
	}
	return []byte(p.String()), nil
}

// UnmarshalText reads what [ParsePolicy] does. An empty text is the empty policy, which in a [Request]
// leaves the choice to its Plan. On an error the policy is unchanged.
func (p *Policy) UnmarshalText(text []byte) error {
	if len(text) == 0 {
		*p = nil
		return nil
	}
	parsed, err := ParsePolicy(string(text))
	if err == nil {
		*p = parsed
	}
	return err
}

func (p Policy) validate() error {
	if len(p) == 0 {
		return errors.New("the policy is empty; to admit everything, say unlimited")
	}
	var queued Limit
	shapes := map[string]Limit{}
	for _, l := range p {
		if err := l.params.Validate(); err != nil {
			return fmt.Errorf("limit %q: %w", l, err)
		}
		shape := l.params.Shape()
		if twin, ok := shapes[shape]; ok {
			return fmt.Errorf("limits %q and %q have the same kind and period; keep one", twin, l)
		}
		shapes[shape] = l
		if l.params.Queued() {
			if queued.params.Queued() {
				return fmt.Errorf("limits %q and %q both have a queue; only one may", queued, l)
			}
			queued = l
		}
	}
	return nil
}
