package topology

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/ovnverify/ovnverify/internal/ovn/portaddr"
)

// A virtual port is an address that floats between other ports, its parents. It
// has no interface, and no packet goes to its MAC: the parent that has claimed
// the address answers for it, with a MAC of its own.

// VirtualIP is not valid for a port of another type.
func (p *Port) VirtualIP() netip.Addr {
	ip, _ := portaddr.ParseIP(p.Option("virtual-ip")) // what is no address is nobody's
	return ip.Addr()
}

// addVirtual makes a virtual port's address its holders', or its own if it has none.
func (n *Network) addVirtual(virtual *Port) {
	ip := virtual.VirtualIP()
	if !ip.IsValid() {
		return
	}
	holders := n.holders(virtual)
	for _, holder := range holders {
		if a, ok := holder.wouldUse(ip); ok {
			holder.floating = append(holder.floating, a)
		}
	}
	if len(holders) == 0 {
		holders = []*Port{virtual}
	}
	n.Owners[ip] = append(n.Owners[ip], holders...)
}

// holders returns the parent that has claimed a virtual port. Older captures
// say only on which chassis it is, so then there may be several.
func (n *Network) holders(virtual *Port) (holders []*Port) {
	if virtual.Chassis == nil {
		return nil
	}
	if parent := n.Ports[virtual.row.String("virtual_parent")]; parent != nil {
		return []*Port{parent}
	}
	for _, parent := range n.BoundParents(virtual) {
		if parent.Chassis != virtual.Chassis {
			continue
		}
		// Port security would have stopped the claim of any other.
		if a, ok := parent.wouldUse(virtual.VirtualIP()); !ok || parent.Admits(a) {
			holders = append(holders, parent)
		}
	}
	return holders
}

// BoundParents returns those of a virtual port that are on some chassis.
func (n *Network) BoundParents(virtual *Port) (parents []*Port) {
	for name := range strings.SplitSeq(virtual.Option("virtual-parents"), ",") {
		if parent := n.Ports[name]; parent != nil && parent.Chassis != nil {
			parents = append(parents, parent)
		}
	}
	return parents
}

// Claim returns what p would send to claim a virtual port. Its MAC is 0 if p lists none.
func (p *Port) Claim(virtual *Port) Address {
	a, _ := p.wouldUse(virtual.VirtualIP())
	return a
}

// Sender returns the port that sends from an address of p's, and its MAC, which is 0 if it lists none.
// That is p itself but for a virtual port, where it is the holder, or else a parent that could claim it.
func (n *Network) Sender(p *Port, ip netip.Addr) (_ *Port, mac uint64) {
	if p.Type == Virtual {
		if parents := append(n.holders(p), n.BoundParents(p)...); len(parents) > 0 {
			return parents[0], parents[0].Claim(p).MAC
		}
	}
	mac, _ = p.MACOf(ip)
	return p, mac
}

// wouldUse returns ip with the MAC that p would answer for it with: one that
// its port security admits, if there is one. It reports false if p has no MAC.
func (p *Port) wouldUse(ip netip.Addr) (Address, bool) {
	var choices []Address
	entries := p.entries
	if !slices.ContainsFunc(entries, func(e portaddr.Entry) bool { return e.HasMAC }) {
		entries = p.Security
	}
	for _, e := range entries {
		if e.HasMAC {
			choices = append(choices, HostAddress(ip, e.MAC))
		}
	}
	if len(choices) == 0 {
		return Address{}, false
	}
	return choices[max(0, slices.IndexFunc(choices, p.Admits))], true
}
