package httplimit

import (
	"net/http"
	"slices"

	"github.com/sluice/sluice/internal/engine"
)

// A RuleSet is rules that can change while the server runs. Get one from rules.Load.
type RuleSet = engine.RuleSet

// A ValueKey gives the context key that a rule's value:Name stands for.
type ValueKey struct {
	Name string
	Key  any
}

// From returns middleware that applies every matching rule of the set, and follows its reloads. A
// rule's value:NAME is the [Value] of the key listed for NAME, or else of the string NAME, so put it
// after the middleware that stores those.
func From(set RuleSet, keys ...ValueKey) func(http.Handler) http.Handler {
	keys = slices.Clone(keys)
	return middleware(engine.From(set, engine.Framework[*http.Request, refusalHandler]{
		Request: request,
		Route:   Route,
		Value: func(name string) func(*http.Request) string {
			if i := slices.IndexFunc(keys, func(k ValueKey) bool { return k.Name == name }); i >= 0 {
				return Value(keys[i].Key)
			}
			return Value(name)
		},
		OnRefused: func(write func(http.ResponseWriter, error)) refusalHandler {
			return func(w http.ResponseWriter, _ *http.Request, err error) { write(w, err) }
		},
	}))
}
