package gateway

import (
	"net/netip"
	"slices"

	"github.com/ovnverify/ovnverify/internal/check/vip"
	"github.com/ovnverify/ovnverify/internal/expect"
	"github.com/ovnverify/ovnverify/internal/follow"
	"github.com/ovnverify/ovnverify/internal/topology"
)

// An entrance is one address of a router's outer port, with the patch port that leads there.
type entrance struct {
	*topology.PatchPort
	port    *topology.Port
	address topology.Address
	// masquerade is valid if ovn-kubernetes set the port up.
	masquerade topology.Masquerade
	// sharedWithHost is set if the host has the port's MAC too, and viaHost in local gateway mode.
	sharedWithHost, viaHost bool

	crossing *crossing
	// solicited remembers what came of ARP or neighbour discovery for an address.
	solicited map[netip.Addr]*fault
}

func (e *entrance) masquerades() bool { return e.masquerade.Subnet.IsValid() }

func (e *entrance) isDefaultNetwork() bool { return e.masquerade.IsDefaultNetwork(e.port) }

// entrancesOf returns those of a router that are on this node.
func (c *checker) entrancesOf(dp *expect.Datapath) []*entrance {
	all, known := c.entrances[dp]
	if known || !dp.Router {
		return all
	}
	for _, link := range c.network.ByKey[dp.Key].Links {
		localnets := link.Peer.Datapath.Localnets
		plugged := slices.IndexFunc(localnets, func(p *topology.Port) bool { return p.Patch != nil })
		if plugged < 0 || !c.network.EndsHere(link) {
			continue
		}
		patch := localnets[plugged].Patch
		for _, a := range link.Addresses {
			masquerade, _ := c.network.Masquerade(link, a.Addr().Is6())
			if a.Addr().IsLinkLocalUnicast() || masquerade.Subnet.Contains(a.Addr()) {
				continue
			}
			all = append(all, &entrance{
				PatchPort: patch, port: link, address: a, masquerade: masquerade,
				sharedWithHost: patch.Bridge.HostHas(a.MAC), viaHost: c.network.InLocalGatewayMode(),
				crossing: &crossing{Passage: follow.Passage{Bridge: patch.Bridge}}, solicited: map[netip.Addr]*fault{},
			})
		}
	}
	c.entrances[dp] = all
	return all
}

// entranceFor returns the one by which a VIP's clients come, or nil. A second
// bridge of ovn-kubernetes' is only for egress, and has no masquerade addresses.
func (c *checker) entranceFor(v vip.Verified) *entrance {
	addr := v.VIP.Addr.Addr()
	all := c.entrancesOf(v.Datapath)
	for _, fits := range []func(*entrance) bool{
		(*entrance).masquerades,
		func(e *entrance) bool { return e.address.Contains(addr) },
		func(*entrance) bool { return true },
	} {
		for _, e := range all {
			if e.address.Addr().Is6() == addr.Is6() && fits(e) {
				return e
			}
		}
	}
	return nil
}
