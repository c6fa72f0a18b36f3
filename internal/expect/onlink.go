package expect

import (
	"net/netip"

	"github.com/ovnverify/ovnverify/internal/ovsdb"
	"github.com/ovnverify/ovnverify/internal/topology"
	"github.com/ovnverify/ovnverify/ovnnb"
)

// NeedsAnswerOn reports whether a platform has put a VIP among the addresses of a switch, where only
// OVN can answer its clients' ARP. For any other VIP, a host that no database lists may. The row may be nil.
func (n *Node) NeedsAnswerOn(d *topology.Datapath, lb *ovnnb.LoadBalancer, vip netip.Addr) bool {
	switch {
	case lb == nil || len(d.Localnets) > 0:
		return false
	case IsSharedRow(lb):
		return d.Segment.OnLink(vip) && !d.Segment.Open
	case lb.OctaviaID == "":
		return false
	}
	reserved := n.vipPorts()[lb.UUID]
	port := n.Topology().Ports[reserved.name]
	return reserved.addr == vip && port != nil && port.Datapath == d
}

// A vipPort reserves a VIP's address in Neutron. It has no interface, and never answers.
type vipPort struct {
	name string
	addr netip.Addr
}

func findVIPPorts(northbound *ovsdb.Snapshot) map[string]vipPort {
	ports := map[string]vipPort{}
	if northbound == nil {
		return ports
	}
	for _, row := range northbound.Rows("Load_Balancer") {
		if lb := ReadOctavia(row); lb != nil {
			ports[row.UUID] = vipPort{lb.VIPPort, lb.VIP}
		}
	}
	return ports
}
