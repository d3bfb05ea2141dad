package limits

import "slices"

// This file lists the kinds of limit and says what each can do. Other packages ask these predicates
// and do not compare kinds, so a new kind is described here and gets its arithmetic in state.go.

// A Kind is a limit's algorithm.
type Kind uint8

// The kinds. The zero Kind is not a limit.
const (
	Token Kind = iota + 1
	Leaky
	Fixed
	Sliding
	Semaphore
	Unlimited
	Blocked
	Ban // hidden: see ban.go
)

var kindWords = []string{
	"invalid", Token: "token", Leaky: "leaky", Fixed: "fixed", Sliding: "sliding",
	Semaphore: "concurrent", Unlimited: "unlimited", Blocked: "blocked", Ban: "ban",
}

// String returns the kind's word in a policy's text.
func (k Kind) String() string { return kindWords[k] }

// ParseKind is the inverse of [Kind.String].
func ParseKind(word string) (k Kind, ok bool) {
	i := slices.Index(kindWords[:Ban], word)
	return Kind(max(i, 0)), i > 0
}

// IsRate reports whether the limit is a number per period, so that usage expires as time passes.
func (k Kind) IsRate() bool { return k >= Token && k <= Sliding }

// HoldsSlots reports whether an admitted request holds one slot, whatever its cost, until it is released.
func (k Kind) HoldsSlots() bool { return k == Semaphore }

// Stateful reports whether a store has anything to remember for the limit.
func (k Kind) Stateful() bool { return k.IsRate() || k.HoldsSlots() || k.IsBan() }

// IsBan reports whether the limit is the hidden one that holds a key's ban.
func (k Kind) IsBan() bool { return k == Ban }

// IsBucket reports whether the limit's State is a backlog: see tokenbucket.go.
func (k Kind) IsBucket() bool { return k == Token || k == Leaky }

// HasBurst reports whether the limit's capacity is its Burst.
func (k Kind) HasBurst() bool { return k == Token }

// Paces reports whether the limit spaces requests evenly. It admits a caller that comes early, and
// books a time for it to sleep until.
func (k Kind) Paces() bool { return k == Leaky }

// KeepsLog reports whether the limit records its admissions in Extra.Log.
func (k Kind) KeepsLog() bool { return k == Sliding }

// UsesExtra reports whether the limit's State may have an Extra.
func (k Kind) UsesExtra() bool { return k.KeepsLog() || k.Paces() }

// Queued reports whether callers may wait for the limit.
func (p Params) Queued() bool { return p.Queue > 0 && !p.Shadow }

// RefusesAll reports whether the limit is an enforced kill switch.
func (p Params) RefusesAll() bool { return p.Kind == Blocked && !p.Shadow }

// CanTakeTokens reports whether [Compiled.TakeTokens] alone decides the limit: it is an enforced token
// bucket with no queue and no warning.
func (p Params) CanTakeTokens() bool { return p.Kind == Token && !p.Shadow && p.Queue == 0 && !p.Warns }
