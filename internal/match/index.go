package match

import (
	"math/bits"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/sluice/sluice/internal/clientip"
)

// An index finds the rules that have a clause which a request meets, without trying them one by one.
//
// A clause is a set of conditions that must all hold, and C is the framework's context.
//
// Each condition of each clause has one bit. The bits are laid out in planes: the first plane has every
// clause's first condition, the second its second, and so on. Where a clause has no condition left,
// its bit starts out set.
//
//	           clause 0     clause 1    clause 2
//	plane 0    route /a     route /b    method GET
//	plane 1    method PUT   (set)       header X
//
// Whatever a request brings (a path, a method, a header's value, an address) is looked up once, and sets
// the bits of all the conditions that it meets. A clause is met if its bit is set in every plane. So a
// request costs a few lookups and one word for each 64 conditions, however the rules overlap.
type index[C any] struct {
	ambiguous ambiguity
	rules     []int     // for each clause, the rule that it belongs to
	starts    []int     // for each rule, its first clause; then the number of clauses
	words     int       // the length of one plane, in uint64s
	blank     planes    // the bits before a request has set any
	scratch   sync.Pool // of *planes

	route     func(C) string
	routes    *routeTree
	methods   map[string]*marks
	client    *clientip.Resolver
	addresses *rangeList
	preflight marks

	headers    map[string]*fieldIndex[C] // by name
	headerList []*fieldIndex[C]          // the same, since a slice is faster to walk
	fields     []*fieldIndex[C]          // the fields that are not in the request's header map
}

// An ambiguity says whether a condition is met by a request that can be understood in two ways, such as
// one for /a/../b. It is always settled so that more rules apply.
type ambiguity bool

const (
	ambiguousMeets ambiguity = true  // for a rule's match
	ambiguousFails ambiguity = false // for its exemptions
)

// ensure returns m[key], which it makes if need be.
func ensure[K comparable, V any](m *map[K]*V, key K) *V {
	if *m == nil {
		*m = map[K]*V{}
	}
	if (*m)[key] == nil {
		(*m)[key] = new(V)
	}
	return (*m)[key]
}

// newIndex indexes the clauses of each rule. Read returns the function that reads a field of a request.
func newIndex[C any](rules [][]Clause, ambiguous ambiguity, client *clientip.Resolver, read func(Field) func(C) string) *index[C] {
	x := &index[C]{ambiguous: ambiguous, client: client, route: read(Field{Kind: FieldRoute})}
	for rule, clauses := range rules {
		x.starts = append(x.starts, len(x.rules))
		x.rules = append(x.rules, slices.Repeat([]int{rule}, len(clauses))...)
	}
	x.starts = append(x.starts, len(x.rules))
	x.words = (len(x.rules) + 63) / 64
	x.addPlane()
	x.scratch.New = func() any { return new(slices.Clone(x.blank)) }

	var fields map[Field]*fieldIndex[C]
	var ranges rangeMarks
	for i, clause := range slices.Concat(rules...) {
		x.add(i, &clause, &fields, &ranges)
	}
	x.addresses = ranges.list()
	for field, f := range fields {
		f.read = read(field)
		if field.Kind == FieldHeader && field.Name != "Host" { // net/http keeps Host out of the header map
			*ensure(&x.headers, field.Name) = *f
			x.headerList = append(x.headerList, f)
		} else {
			x.fields = append(x.fields, f)
		}
	}
	return x
}

// addPlane adds a plane in which no clause has a condition yet, and so all are met.
func (x *index[C]) addPlane() {
	for word := range x.words {
		x.blank = append(x.blank, ^uint64(0)>>max(0, 64*(word+1)-len(x.rules)))
	}
}

// add gives each condition of the i-th clause its bit, and files that under what would meet it.
func (x *index[C]) add(i int, clause *Clause, fields *map[Field]*fieldIndex[C], ranges *rangeMarks) {
	plane := 0
	condition := func() mark {
		m := mark{word: plane*x.words + i/64, bits: 1 << (i % 64)}
		if plane++; m.word >= len(x.blank) {
			x.addPlane()
		}
		x.blank[m.word] &^= m.bits
		return m
	}
	if len(clause.Routes) > 0 {
		if x.routes == nil {
			x.routes = new(routeTree)
		}
		x.routes.add(clause.Routes, condition())
	}
	if len(clause.Methods) > 0 {
		m := condition()
		for _, method := range clause.Methods {
			ensure(&x.methods, method).add(m)
			if method == http.MethodGet {
				ensure(&x.methods, http.MethodHead).add(m)
			}
		}
	}
	if !clause.Addresses.Empty() {
		ranges.add(&clause.Addresses, condition())
	}
	for _, test := range clause.Fields {
		ensure(fields, test.Field).add(test.Values, condition())
	}
	if clause.Preflight {
		x.preflight.add(condition())
	}
}

func (x *index[C]) hasClauses(rule int) bool { return x.starts[rule] < x.starts[rule+1] }

// appendMet appends, in order, the rules that have a clause which the request meets. If among is not
// nil, it considers only the rules listed there.
func (x *index[C]) appendMet(dst []int, c C, r *http.Request, among []int) []int {
	scratch := x.scratch.Get().(*planes)
	p := *scratch
	copy(p, x.blank)
	x.mark(p, c, r)
	met := p[:x.words]
	for rest := p[x.words:]; len(rest) > 0; rest = rest[x.words:] {
		for i, word := range rest[:len(met)] {
			met[i] &= word
		}
	}
	if among == nil {
		dst = x.appendRules(dst, met)
	}
	for _, rule := range among {
		for i := x.starts[rule]; i < x.starts[rule+1]; i++ {
			if met[i/64]&(1<<(i%64)) != 0 {
				dst = append(dst, rule)
				break
			}
		}
	}
	x.scratch.Put(scratch)
	return dst
}

func (x *index[C]) appendRules(dst []int, met []uint64) []int {
	last := -1
	for i, word := range met {
		for ; word != 0; word &= word - 1 {
			if rule := x.rules[i*64+bits.TrailingZeros64(word)]; rule != last {
				dst, last = append(dst, rule), rule
			}
		}
	}
	return dst
}

// mark sets the bit of every condition that the request meets.
func (x *index[C]) mark(p planes, c C, r *http.Request) {
	if x.routes != nil {
		x.routes.mark(p, r.URL, x.route(c), x.ambiguous)
	}
	if x.methods != nil {
		p.set(x.methods[strings.ToUpper(r.Method)])
	}
	if x.addresses != nil {
		if client, certain := x.client.Identify(r); certain || x.ambiguous == ambiguousMeets {
			x.addresses.mark(p, client)
		}
	}
	if len(x.headers) <= len(r.Header) {
		for _, f := range x.headerList {
			f.mark(p, c)
		}
	} else {
		for name := range r.Header {
			if f := x.headers[name]; f != nil {
				f.mark(p, c)
			}
		}
	}
	for _, f := range x.fields {
		f.mark(p, c)
	}
	if len(x.preflight) > 0 && Preflight(r) {
		p.set(&x.preflight)
	}
}

// A fieldIndex has the conditions on one field.
type fieldIndex[C any] struct {
	read    func(C) string
	present marks             // met by any value
	values  map[string]*marks // met by one value
}

func (f *fieldIndex[C]) add(values []string, m mark) {
	if len(values) == 0 {
		f.present.add(m)
	}
	for _, value := range values {
		ensure(&f.values, value).add(m)
	}
}

func (f *fieldIndex[C]) mark(p planes, c C) {
	value := f.read(c)
	if value == "" {
		return
	}
	p.set(&f.present)
	p.set(f.values[value])
}
