package follow

import (
	"net/netip"
	"slices"

	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/topology"
)

// SingledOut returns the addresses and the destination ports that a router's policy or a stateless ACL
// names. Those do not merely allow or deny, so their connections can fail where the neighbours' work.
func (n *Node) SingledOut() (addrs []netip.Addr, ports []uint16) {
	aRouter := &topology.Datapath{}
	aRouter.Router = true
	for table, flows := range n.bridge.Tables {
		onSwitch, onRouter := n.stages.Of(nil, uint8(table)).Name, n.stages.Of(aRouter, uint8(table)).Name
		hasStatelessACLs := onSwitch == "ls_in_pre_acl" || onSwitch == "ls_out_pre_acl"
		hasPolicies := onRouter == "lr_in_policy"
		if !hasStatelessACLs && !hasPolicies {
			continue
		}
		for _, f := range flows {
			key, _ := f.Match.Exact(openflow.Metadata.All())
			d := n.ByKey[key.Lo]
			isPolicy := hasPolicies && d != nil && d.Router
			isStateless := hasStatelessACLs && d != nil && !d.Router && f.Priority >= aclPriorityOffset
			if !isPolicy && !isStateless {
				continue
			}
			for _, field := range []*openflow.Field{openflow.IPv4Src, openflow.IPv4Dst, openflow.IPv6Src, openflow.IPv6Dst} {
				if addr, ok := f.Match.Address(field); ok {
					addrs = append(addrs, addr)
				}
			}
			if port, ok := f.Match.Exact(openflow.DstPort.All()); ok {
				ports = append(ports, uint16(port.Lo))
			}
		}
	}
	slices.SortFunc(addrs, netip.Addr.Compare)
	slices.Sort(ports)
	return slices.Compact(addrs), slices.Compact(ports)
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
