package webtest

import (
	"net/http"
	"reflect"

	"github.com/sluice/sluice"
	"github.com/sluice/sluice/core"
)

// exports is what each middleware package must export, with these signatures.
type exports[C, H, M any] struct {
	PerIP                func(core.Limit, ...string) M
	New                  func(...sluice.Rule[C, H]) M
	IP                   func(...string) func(C) string
	IPFrom               func(string, ...string) func(C) string
	Header, Value, Const func(string) func(C) string
	Join                 func(...func(C) string) func(C) string
	BasicUser, Route     func(C) string
	When, Unless         func(func(C) string, ...string) func(C) bool
	InRanges             func([]string, ...string) func(C) bool
	Preflight            func(C) bool
	FailuresOnly         func(C, int) int

	check     func(C, http.ResponseWriter, sluice.Rule[C, H], string) (release func(), err error)
	onRefused func(func(http.ResponseWriter, error)) H
}

func typed[M any](mw []middleware) []M {
	out := make([]M, len(mw))
	for i, m := range mw {
		out[i] = m.(M)
	}
	return out
}

// unwrap asks an erased function for the package's own, which the engine must get as a user gives it.
type unwrap struct{ f any }

//go:noinline
func erase[C, T any](f func(C) T) func(any) T {
	return func(c any) (result T) {
		if u, ok := c.(*unwrap); ok {
			u.f = f
			return result
		}
		return f(c.(C))
	}
}

func restore[C, T any](f func(any) T) func(C) T {
	switch {
	case f == nil:
		return nil
	case reflect.ValueOf(f).Pointer() == reflect.ValueOf(erase[C, T](nil)).Pointer():
		var u unwrap
		f(&u)
		return u.f.(func(C) T)
	default:
		return func(c C) T { return f(c) }
	}
}

func (x exports[C, H, M]) rule(r rule) sluice.Rule[C, H] {
	out := sluice.Rule[C, H]{
		Limiter: r.Limiter, Methods: r.Methods, Headers: r.Headers, IPv6Prefix: r.IPv6Prefix,
		Key: restore[C](r.Key), Client: restore[C](r.Client), Plan: restore[C](r.Plan), Cost: restore[C](r.Cost), Skip: restore[C](r.Skip),
	}
	if r.Settle != nil {
		out.Settle = func(c C, status int) int { return r.Settle(c, status) }
	}
	out.Policy = restore[C](r.Policy)
	if r.OnAdmitted != nil {
		out.OnAdmitted = func(c C, permit *core.Permit) { r.OnAdmitted(c, permit) }
	}
	if r.OnRefused != nil {
		out.OnRefused = x.onRefused(r.OnRefused)
	}
	return out
}

func convert[From, To any](in []From, f func(From) To) (out []To) {
	for _, v := range in {
		out = append(out, f(v))
	}
	return out
}

func adapt[C, H, M any](x exports[C, H, M]) kit {
	return kit{
		PerIP: func(l core.Limit, proxies ...string) middleware { return x.PerIP(l, proxies...) },
		New:   func(rules ...rule) middleware { return x.New(convert(rules, x.rule)...) },
		Check: func(c any, w http.ResponseWriter, r rule, key string) (func(), error) {
			return x.check(c.(C), w, x.rule(r), key)
		},
		IP:           func(proxies ...string) keyFunc { return erase(x.IP(proxies...)) },
		IPFrom:       func(header string, proxies ...string) keyFunc { return erase(x.IPFrom(header, proxies...)) },
		Header:       func(name string) keyFunc { return erase(x.Header(name)) },
		Value:        func(name string) keyFunc { return erase(x.Value(name)) },
		Const:        func(key string) keyFunc { return erase(x.Const(key)) },
		Join:         func(parts ...keyFunc) keyFunc { return erase(x.Join(convert(parts, restore[C, string])...)) },
		BasicUser:    erase(x.BasicUser),
		Route:        erase(x.Route),
		When:         func(key keyFunc, values ...string) skipFunc { return erase(x.When(restore[C](key), values...)) },
		Unless:       func(key keyFunc, values ...string) skipFunc { return erase(x.Unless(restore[C](key), values...)) },
		InRanges:     func(ranges []string, proxies ...string) skipFunc { return erase(x.InRanges(ranges, proxies...)) },
		Preflight:    erase(x.Preflight),
		FailuresOnly: func(c any, status int) int { return x.FailuresOnly(c.(C), status) },
	}
}
