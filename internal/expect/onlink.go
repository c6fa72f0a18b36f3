package expect

import (
	"net/netip"
	"slices"

	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/ovsdb"
	"github.com/ovnverify/ovnverify/internal/topology"
	"github.com/ovnverify/ovnverify/kube"
	"github.com/ovnverify/ovnverify/ovnnb"
)

// This file has what platforms know of hosts and routes that no database lists.

// NeedsAnswerOn reports whether a platform has put a VIP among the addresses of a switch, where only
// OVN can answer its clients' ARP. For any other VIP, a host that no database lists may. The row may be nil.
func (n *Node) NeedsAnswerOn(d *topology.Datapath, lb *ovnnb.LoadBalancer, vip netip.Addr) bool {
	if lb != nil && IsSharedRow(lb) {
		return d.Segment.OnLink(vip) && !d.Segment.Open
	}
	return n.IsReserved(d, vip)
}

// IsReserved reports whether Neutron keeps an address of a switch for one of Octavia's
// VIPs, so that no host has it. The port that reserves it has no interface, and never answers.
func (n *Node) IsReserved(d *topology.Datapath, addr netip.Addr) bool {
	isHere := func(name string) bool {
		port := n.Topology().Ports[name]
		return port != nil && port.Datapath == d
	}
	return len(d.Localnets) == 0 && slices.ContainsFunc(n.vipPorts()[addr], isHere)
}

func findVIPPorts(northbound *ovsdb.Snapshot) map[netip.Addr][]string {
	ports := map[netip.Addr][]string{}
	if northbound == nil {
		return ports
	}
	for _, row := range northbound.Rows("Load_Balancer") {
		if lb := ReadOctavia(row); lb != nil {
			ports[lb.VIP] = append(ports[lb.VIP], lb.VIPPort)
		}
	}
	return ports
}

// OverlayPod returns the port of Kube-OVN's that has an address on no physical network, or nil. A router
// outside gets a packet there only with a route to its subnet, and isRouteless says that it has none.
func (n *Node) OverlayPod(from *topology.Datapath, addr netip.Addr) (_ *topology.Port, isRouteless bool) {
	owners := n.Topology().Owners[addr]
	isUnderlay := func(p *topology.Port) bool { return len(p.Datapath.Localnets) > 0 }
	if len(owners) == 0 || slices.ContainsFunc(owners, isUnderlay) || n.Platform() != evidence.KubeOVN {
		return nil, false
	}
	own := n.subnetOf(from)
	if own == nil {
		return owners[0], false
	}
	for _, p := range owners {
		if subnet := n.subnetOf(p.Datapath); subnet != nil && subnet.VPC == own.VPC {
			return p, subnet.Masqueraded
		}
	}
	return nil, false // another VPC may use the address of a host outside
}

func (n *Node) subnetOf(d *topology.Datapath) *kube.Subnet {
	if n.Kubernetes == nil {
		return nil
	}
	if i := slices.IndexFunc(n.Kubernetes.Subnets, func(s kube.Subnet) bool { return s.Name == d.Name }); i >= 0 {
		return &n.Kubernetes.Subnets[i]
	}
	return nil
}
