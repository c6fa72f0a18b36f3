package follow

import (
	"iter"
	"net/netip"
	"slices"

	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/topology"
)

// SingledAddresses returns those that a router's policy or a stateless ACL names. Such
// flows do not merely allow or deny, so a connection can fail by them where its neighbours' work.
func (n *Node) SingledAddresses() (addrs []netip.Addr) {
	for f := range n.flowsIn(func(s *topology.Stage) bool { return s.Name == "lr_in_policy" || isPreACL(s) }) {
		for _, field := range []*openflow.Field{openflow.IPv4Src, openflow.IPv4Dst, openflow.IPv6Src, openflow.IPv6Dst} {
			if addr, ok := f.Match.Address(field); ok {
				addrs = append(addrs, addr)
			}
		}
	}
	slices.SortFunc(addrs, netip.Addr.Compare)
	return slices.Compact(addrs)
}

// SingledPorts returns the destination ports that ACLs name.
func (n *Node) SingledPorts() (ports []uint16) {
	for f := range n.flowsIn(func(s *topology.Stage) bool { return s.Role == topology.MatchesACLs || isPreACL(s) }) {
		if port, ok := f.Match.Exact(openflow.DstPort.All()); ok && isRule(f) {
			ports = append(ports, uint16(port.Lo))
		}
	}
	slices.Sort(ports)
	return slices.Compact(ports)
}

// hasStatelessACLs reports whether a switch's flows keep some packets out of conntrack.
func (n *Node) hasStatelessACLs(d *topology.Datapath) bool {
	for _, table := range n.stages.TablesOf(isPreACL) {
		for f := range n.bridge.FlowsOf(table, d.Key) {
			if isRule(f) {
				return true
			}
		}
	}
	return false
}

// isPreACL is for the stages before conntrack, where the only rules are the stateless ones.
func isPreACL(s *topology.Stage) bool { return s.Name == "ls_in_pre_acl" || s.Name == "ls_out_pre_acl" }

// flowsIn yields the flows of some stages.
func (n *Node) flowsIn(wanted func(*topology.Stage) bool) iter.Seq[*openflow.Flow] {
	return func(yield func(*openflow.Flow) bool) {
		for _, table := range n.stages.TablesOf(wanted) {
			for _, f := range n.bridge.Tables[table] {
				key, _ := f.Match.Exact(openflow.Metadata.All())
				if wanted(n.stages.Of(n.ByKey[key.Lo], table)) && !yield(f) {
					return
				}
			}
		}
	}
}

// At returns a host outside, or one whose address is guessed, with another address. It
// returns nil if that is not on its subnet, or if a port or a router is known to have it.
func (h *Host) At(addr netip.Addr) *Host {
	n, d := h.Node, h.Port.Datapath
	owner := n.ownerOn(d.Segment, addr)
	if owner != nil && owner.Type == topology.External && h.IsOutside() {
		return n.HostAt(owner, addr)
	}
	_, isTaken := n.Neighbor(d.Segment, addr)
	isTaken = isTaken || owner != nil || translates(d, addr) || n.routerClaiming(d, addr) != nil || n.inUseAsVIP(d, addr)
	if isTaken || !h.Subnet().Contains(addr) || !h.Port.Admits(topology.HostAddress(addr, h.link.SrcMAC)) {
		return nil
	}
	other := *h
	other.Addr, other.linkAddr = addr, addr
	return &other
}
