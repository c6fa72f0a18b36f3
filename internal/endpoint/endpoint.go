// Package endpoint formats and compares VIPs and backends, whose port may be 0.
package endpoint

import (
	"net/netip"
	"slices"

	"github.com/ovnverify/ovnverify/ovnnb"
)

// Format writes "address:port", or the address alone if there is no port.
func Format(e netip.AddrPort) string {
	if e.Port() != 0 {
		return e.String()
	}
	return string(e.Addr().AppendTo(nil)) // which is empty for the zero value
}

// Parse returns the zero value for text that is no address.
func Parse(s string) netip.AddrPort { return ovnnb.ParseVIP(s, "").Addr }

// Strings formats each. It never returns nil.
func Strings(list []netip.AddrPort) []string {
	texts := make([]string, len(list))
	for i, e := range list {
		texts[i] = Format(e)
	}
	return texts
}

// Sorted returns list in order, copying it only if it is not.
func Sorted(list []netip.AddrPort) []netip.AddrPort {
	if slices.IsSortedFunc(list, netip.AddrPort.Compare) {
		return list
	}
	return slices.SortedFunc(slices.Values(list), netip.AddrPort.Compare)
}

// Without subtracts one sorted multiset from another.
func Without(from, remove []netip.AddrPort) (rest []netip.AddrPort) {
	for _, e := range from {
		for len(remove) > 0 && remove[0].Compare(e) < 0 {
			remove = remove[1:]
		}
		if len(remove) > 0 && remove[0] == e {
			remove = remove[1:]
		} else {
			rest = append(rest, e)
		}
	}
	return rest
}
