package engine

import (
	"math/bits"
	"net/http"
	"slices"
	"strings"
	"sync"
)

// An index finds the clauses that a request meets without trying them one by one.
//
// Every clause has one bit in each of a few planes, the first for its first condition, and so on.
// Whatever a request can bring (a path, a method, a header's value, an address) is looked up once, and
// sets the bits of the conditions that it meets. A clause is met if its bit is set in every plane. So
// a request costs a few lookups and one word for each 64 conditions, however the rules overlap.
type index[C any] struct {
	doubt  doubt
	groups []int // of each clause
	starts []int // the first clause of each group, and the number of clauses
	words  int   // in a plane
	blank  planes
	spare  sync.Pool // of *planes

	route     func(C) string
	routes    *routeTree
	methods   map[string]*marks
	client    *Resolver
	addresses *rangeList
	headers   map[string]*fieldIndex[C]
	fields    []*fieldIndex[C] // those that are not in the request's header map
	inHeader  []*fieldIndex[C] // the values of headers, which are faster to walk in a slice
	preflight marks
}

// A doubt says how to take a request that can be read in two ways. It is always taken so that more
// rules apply.
type doubt bool

const (
	inDoubtMet   doubt = true  // for matches
	inDoubtUnmet doubt = false // for exemptions
)

type planes []uint64

// marks are some bits of the planes.
type marks []mark

type mark struct {
	word int
	bits uint64
}

func (m *marks) add(next mark) {
	// Clauses come in order, so a word that is already there is among the last few.
	for i := len(*m) - 1; i >= max(0, len(*m)-4); i-- {
		if (*m)[i].word == next.word {
			(*m)[i].bits |= next.bits
			return
		}
	}
	*m = append(*m, next)
}

func (p planes) set(m *marks) {
	if m != nil {
		for _, mark := range *m {
			p[mark.word] |= mark.bits
		}
	}
}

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

// newIndex indexes groups of clauses. A group is met if any of its clauses is.
func newIndex[C any](groups [][]Clause, doubt doubt, client *Resolver, read func(Field) func(C) string) *index[C] {
	x := &index[C]{doubt: doubt, client: client, route: read(Field{Kind: FieldRoute})}
	for group, clauses := range groups {
		x.starts = append(x.starts, len(x.groups))
		x.groups = append(x.groups, slices.Repeat([]int{group}, len(clauses))...)
	}
	x.starts = append(x.starts, len(x.groups))
	x.words = (len(x.groups) + 63) / 64
	x.addPlane()
	x.spare.New = func() any { return new(slices.Clone(x.blank)) }

	var fields map[Field]*fieldIndex[C]
	var ranges rangeMarks
	for i, clause := range slices.Concat(groups...) {
		x.add(i, &clause, &fields, &ranges)
	}
	x.addresses = ranges.list()
	for field, f := range fields {
		f.read = read(field)
		if field.Kind == FieldHeader && field.Name != "Host" { // which is not in the header map
			*ensure(&x.headers, field.Name) = *f
			x.inHeader = append(x.inHeader, f)
		} else {
			x.fields = append(x.fields, f)
		}
	}
	return x
}

// addPlane adds a plane in which no clause has a condition yet, and so all are met.
func (x *index[C]) addPlane() {
	for word := range x.words {
		x.blank = append(x.blank, ^uint64(0)>>max(0, 64*(word+1)-len(x.groups)))
	}
}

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
	if !clause.Addresses.empty() {
		ranges.add(&clause.Addresses, condition())
	}
	for _, test := range clause.Fields {
		ensure(fields, test.Field).add(test.Values, condition())
	}
	if clause.Preflight {
		x.preflight.add(condition())
	}
}

func (x *index[C]) hasClauses(group int) bool { return x.starts[group] < x.starts[group+1] }

// appendMet appends, in order, the groups that the request meets: of all, or only of those among.
func (x *index[C]) appendMet(dst []int, c C, r *http.Request, among []int) []int {
	spare := x.spare.Get().(*planes)
	p := *spare
	copy(p, x.blank)
	x.mark(p, c, r)
	met := p[:x.words]
	for rest := p[x.words:]; len(rest) > 0; rest = rest[x.words:] {
		for i, word := range rest[:len(met)] {
			met[i] &= word
		}
	}
	if among == nil {
		dst = x.appendGroups(dst, met)
	}
	for _, group := range among {
		for i := x.starts[group]; i < x.starts[group+1]; i++ {
			if met[i/64]&(1<<(i%64)) != 0 {
				dst = append(dst, group)
				break
			}
		}
	}
	x.spare.Put(spare)
	return dst
}

func (x *index[C]) appendGroups(dst []int, met []uint64) []int {
	last := -1
	for i, word := range met {
		for ; word != 0; word &= word - 1 {
			if group := x.groups[i*64+bits.TrailingZeros64(word)]; group != last {
				dst, last = append(dst, group), group
			}
		}
	}
	return dst
}

// mark sets the bit of every condition that the request meets.
func (x *index[C]) mark(p planes, c C, r *http.Request) {
	if x.routes != nil {
		x.routes.mark(p, r.URL, x.route(c), x.doubt)
	}
	if x.methods != nil {
		p.set(x.methods[strings.ToUpper(r.Method)])
	}
	if x.addresses != nil {
		if client, believed := x.client.identify(r); believed || x.doubt == inDoubtMet {
			x.addresses.mark(p, client)
		}
	}
	if len(x.headers) <= len(r.Header) {
		for _, f := range x.inHeader {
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
	present marks
	values  map[string]*marks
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
