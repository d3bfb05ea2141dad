package match

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"
	"sort"

	"github.com/sluice/sluice/internal/clientip"
)

// rangeMarks gathers the conditions on the client's address while an index is built.
type rangeMarks struct {
	prefixes map[netip.Prefix]*marks
	sockets  marks
}

func (r *rangeMarks) add(ranges *clientip.Ranges, m mark) {
	for _, prefix := range ranges.Prefixes {
		ensure(&r.prefixes, prefix.Masked()).add(m)
	}
	if ranges.Sockets {
		r.sockets.add(m)
	}
}

// A rangeList finds every range that holds an address, by one binary search. Two CIDR ranges are
// either apart or nested. So the search finds the last range that starts at or before the address, and
// any range that holds the address is that one or encloses it.
type rangeList struct {
	ranges  []nestedRange // by first address, the wider first
	sockets marks
}

type nestedRange struct {
	prefix netip.Prefix
	marks  *marks
	parent int // the narrowest range that encloses this one, or -1
}

// list sorts the ranges for searching. It returns nil if there are no conditions.
func (r *rangeMarks) list() *rangeList {
	if len(r.prefixes) == 0 && len(r.sockets) == 0 {
		return nil
	}
	l := &rangeList{sockets: r.sockets}
	for i, prefix := range slices.SortedFunc(maps.Keys(r.prefixes), func(a, b netip.Prefix) int {
		return cmp.Or(a.Addr().Compare(b.Addr()), cmp.Compare(a.Bits(), b.Bits()))
	}) {
		l.ranges = append(l.ranges, nestedRange{prefix, r.prefixes[prefix], l.narrowest(i-1, prefix.Addr())})
	}
	return l
}

// narrowest returns the first of range i and its ancestors that holds ip, or -1.
func (l *rangeList) narrowest(i int, ip netip.Addr) int {
	for i >= 0 && !l.ranges[i].prefix.Contains(ip) {
		i = l.ranges[i].parent
	}
	return i
}

// mark sets the bits of the conditions that the client's address meets.
func (l *rangeList) mark(p planes, client clientip.Address) {
	if client.IsSocket() {
		p.set(&l.sockets)
		return
	}
	ip := client.IP()
	after := sort.Search(len(l.ranges), func(i int) bool { return ip.Less(l.ranges[i].prefix.Addr()) })
	for i := l.narrowest(after-1, ip); i >= 0; i = l.ranges[i].parent {
		p.set(l.ranges[i].marks)
	}
}
