package diff

import (
	"net/netip"
	"slices"

	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/ovnnb"
)

// A vipKey is what a flow can tell of a VIP. One without a port has no protocol.
type vipKey struct {
	addr     netip.AddrPort
	protocol uint8
}

func newKey(addr netip.AddrPort, protocol uint8) vipKey {
	if addr.Port() == 0 {
		protocol = 0
	}
	return vipKey{addr, protocol}
}

func (k vipKey) portless() vipKey { return vipKey{addr: netip.AddrPortFrom(k.addr.Addr(), 0)} }

func protocolNumber(name string) uint8 { return openflow.Protocols[name].IPProto }

func protocolName(number uint8) string {
	for _, name := range []ovnnb.Protocol{ovnnb.TCP, ovnnb.UDP, ovnnb.SCTP} {
		if protocolNumber(string(name)) == number {
			return string(name)
		}
	}
	return ""
}

func endpoint(e netip.AddrPort) string { return openflow.FormatEndpoint(e) }

// parseEndpoint returns the zero value for text that is no address.
func parseEndpoint(s string) netip.AddrPort { return ovnnb.ParseVIP(s, "").Addr }

func endpoints(list []netip.AddrPort) []string {
	texts := make([]string, len(list))
	for i, e := range list {
		texts[i] = endpoint(e)
	}
	return texts
}

// sorted returns list in order, copying it only if it is not.
func sorted(list []netip.AddrPort) []netip.AddrPort {
	if slices.IsSortedFunc(list, netip.AddrPort.Compare) {
		return list
	}
	return slices.SortedFunc(slices.Values(list), netip.AddrPort.Compare)
}

// without subtracts one sorted multiset from another.
func without(from, remove []netip.AddrPort) (rest []netip.AddrPort) {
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
