package engine

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"
	"sort"
)

// rangeMarks gathers the conditions on the client's address.
type rangeMarks struct {
	prefixes map[netip.Prefix]*marks
	sockets  marks
}

func (r *rangeMarks) add(ranges *Ranges, m mark) {
	for _, prefix := range ranges.prefixes {
		ensure(&r.prefixes, prefix.Masked()).add(m)
	}
	if ranges.sockets {
		r.sockets.add(m)
	}
}

// A rangeList finds every range that holds an address, by one binary search. Two ranges are either
// apart or nested, so those that hold it all enclose the last one that starts at or before it.
type rangeList struct {
	ranges  []nestedRange // by first address, the wider first
	sockets marks
}

type nestedRange struct {
	prefix netip.Prefix
	marks  *marks
	parent int // the narrowest range that encloses this one, or -1
}

// list returns nil if there are no conditions.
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

var socketPeers = Ranges{sockets: true}

func (l *rangeList) mark(p planes, client address) {
	if socketPeers.contains(&client) {
		p.set(&l.sockets)
		return
	}
	ip := client.plain()
	after := sort.Search(len(l.ranges), func(i int) bool { return ip.Less(l.ranges[i].prefix.Addr()) })
	for i := l.narrowest(after-1, ip); i >= 0; i = l.ranges[i].parent {
		p.set(l.ranges[i].marks)
	}
}
