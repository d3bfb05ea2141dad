package clientip

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
)

// Ranges is a set of addresses. The zero Ranges is empty.
type Ranges struct {
	Prefixes []netip.Prefix
	Sockets  bool // whether it holds the peers on a unix socket
}

// ParseRanges reads a list whose items are as for [Ranges.Add].
func ParseRanges(texts []string) (r Ranges, err error) {
	for _, text := range texts {
		if err := r.Add(text); err != nil {
			return Ranges{}, err
		}
	}
	return r, nil
}

// Add adds an address, a CIDR range, or "unix" for the peers on a unix socket.
func (r *Ranges) Add(text string) error {
	text = strings.TrimSpace(text)
	if strings.EqualFold(text, "unix") || text == socketKey {
		r.Sockets = true
		return nil
	}
	prefix, err := netip.ParsePrefix(text)
	if ip, ipErr := netip.ParseAddr(text); ipErr == nil {
		prefix, err = ip.Prefix(ip.BitLen())
	}
	if err != nil {
		return fmt.Errorf(`%q is not an address, a range such as 10.0.0.0/8, or "unix"`, text)
	}
	if ip := prefix.Addr(); ip.Is4In6() && prefix.Bits() >= 96 {
		prefix = netip.PrefixFrom(ip.Unmap(), prefix.Bits()-96)
	}
	r.Prefixes = append(r.Prefixes, prefix)
	return nil
}

// Empty reports whether the set holds no address.
func (r *Ranges) Empty() bool { return len(r.Prefixes) == 0 && !r.Sockets }

// Contains reports whether the set holds the address.
func (r *Ranges) Contains(a *Address) bool {
	if a.IsSocket() {
		return r.Sockets
	}
	ip := a.IP()
	return slices.ContainsFunc(r.Prefixes, func(p netip.Prefix) bool { return p.Contains(ip) })
}
