package delivery

import (
	"net/netip"
	"slices"
	"strings"
)

// A virtual port is an address that floats between other ports, its parents. It
// has no interface, and no packet goes to its MAC: the parent that has claimed
// the address answers for it, with a MAC of its own.

func (p *port) virtualIP() netip.Addr {
	prefix, _ := parsePrefix(p.option("virtual-ip")) // what is no address is nobody's
	return prefix.Addr()
}

// addVirtual makes a virtual port's address its holders', or its own if it has none.
func (n *network) addVirtual(virtual *port) {
	addr := virtual.virtualIP()
	if !addr.IsValid() {
		return
	}
	holders := n.holders(virtual)
	for _, holder := range holders {
		if a, ok := holder.wouldUse(addr); ok {
			holder.floating = append(holder.floating, a)
		}
	}
	if len(holders) == 0 {
		holders = []*port{virtual}
	}
	n.owners[addr] = append(n.owners[addr], holders...)
}

// holders returns the parent that has claimed a virtual port. Older captures
// say only on which chassis it is, so then there may be several.
func (n *network) holders(virtual *port) (holders []*port) {
	if virtual.chassis == nil {
		return nil
	}
	if parent := n.ports[virtual.row.String("virtual_parent")]; parent != nil {
		return []*port{parent}
	}
	for name := range strings.SplitSeq(virtual.option("virtual-parents"), ",") {
		parent := n.ports[name]
		if parent == nil || parent.chassis != virtual.chassis {
			continue
		}
		// Port security would have stopped the claim of any other.
		if a, ok := parent.wouldUse(virtual.virtualIP()); !ok || parent.admits(a) {
			holders = append(holders, parent)
		}
	}
	return holders
}

// wouldUse returns addr with the MAC that p would answer for it with: one that
// its port security admits, if there is one. It reports false if p has no MAC.
func (p *port) wouldUse(addr netip.Addr) (address, bool) {
	var choices []address
	for _, entry := range p.row.Strings("mac") {
		if mac, ok := leadingMAC(entry); ok {
			choices = append(choices, address{hostPrefix(addr), mac})
		}
	}
	if len(choices) == 0 {
		return address{}, false
	}
	return choices[max(0, slices.IndexFunc(choices, p.admits))], true
}
