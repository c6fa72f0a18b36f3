package topology

import (
	"net/netip"
	"slices"

	"github.com/ovnverify/ovnverify/internal/ovn/portaddr"
)

// A Segment is one broadcast domain: a switch, and those that switch-to-switch
// ports join to it. A router is a segment by itself.
type Segment struct {
	// RouterPorts are the routers' ends of the links to it.
	RouterPorts []*Port
	// Open is set if it may have hosts that no database lists.
	Open bool

	members []*Datapath
}

// A Component is the datapaths that reach each other without crossing a physical
// network. Tenants with overlapping addresses are in different components.
type Component struct {
	// Uplinks counts its routers' ports on physical networks.
	Uplinks int

	routerPorts []*Port
}

// Faces reports whether ip is on a subnet that one of the component's routers has a port on.
func (c *Component) Faces(ip netip.Addr) bool {
	return slices.ContainsFunc(c.routerPorts, func(p *Port) bool { return p.Faces(ip) })
}

// findSegment gives d its segment, and the same to the switches that are joined to it.
func (d *Datapath) findSegment() {
	if d.Segment != nil {
		return
	}
	s := &Segment{members: []*Datapath{d}}
	d.Segment = s
	for i := 0; i < len(s.members); i++ {
		for _, link := range s.members[i].Links {
			switch next := link.Peer.Datapath; {
			case next.Router:
				s.RouterPorts = append(s.RouterPorts, link.Peer)
			case !d.Router && next.Segment == nil:
				next.Segment, s.members = s, append(s.members, next)
			}
		}
	}
	s.Open = s.AnyPort((*Port).hidesHosts)
}

func (p *Port) hidesHosts() bool {
	switch p.Type {
	case Localnet, L2Gateway, vtep:
		return true
	case Patch, L3Gateway, Redirect:
		return false
	}
	return p.listsUnknown()
}

// findComponent does the same for d's component. A switch with a localnet port is one by itself.
func (d *Datapath) findComponent() {
	if d.Component != nil {
		return
	}
	d.Component = &Component{}
	for pending := []*Datapath{d}; len(pending) > 0 && len(d.Localnets) == 0; pending = pending[1:] {
		for _, link := range pending[0].Links {
			next := link.Peer.Datapath
			if len(next.Localnets) == 0 && next.Component == nil {
				next.Component, pending = d.Component, append(pending, next)
			}
			if link.Datapath.Router {
				d.Component.routerPorts = append(d.Component.routerPorts, link)
				d.Component.Uplinks += min(1, len(next.Localnets))
			}
		}
	}
}

// Components returns d's own, and those of the routers on it if it is a physical network.
func (d *Datapath) Components() []*Component {
	all := []*Component{d.Component}
	for _, p := range d.Segment.RouterPorts {
		if !slices.Contains(all, p.Datapath.Component) {
			all = append(all, p.Datapath.Component)
		}
	}
	return all
}

// LinkTowards returns the switch-to-switch port by which d reaches another switch of its segment, or nil.
func (d *Datapath) LinkTowards(other *Datapath) *Port {
	seen := map[*Datapath]bool{other: true}
	for pending := []*Datapath{other}; len(pending) > 0; pending = pending[1:] {
		for _, link := range pending[0].Links {
			next := link.Peer.Datapath
			if next.Segment != other.Segment || seen[next] {
				continue
			}
			if next == d {
				return link.Peer
			}
			seen[next], pending = true, append(pending, next)
		}
	}
	return nil
}

// AnyPort reports whether a port of one of the segment's switches fits.
func (s *Segment) AnyPort(fits func(*Port) bool) bool {
	return slices.ContainsFunc(s.members, func(d *Datapath) bool { return slices.ContainsFunc(d.Ports, fits) })
}

// HasRouter reports whether a router has a port on the segment.
func (s *Segment) HasRouter(router *Datapath) bool {
	return slices.ContainsFunc(s.RouterPorts, func(p *Port) bool { return p.Datapath == router })
}

// RouterPortWith returns the router port on the segment that has a MAC, or nil.
func (s *Segment) RouterPortWith(mac uint64) *Port {
	if i := slices.IndexFunc(s.RouterPorts, func(p *Port) bool { return p.HasMAC(mac) }); i >= 0 {
		return s.RouterPorts[i]
	}
	return nil
}

// HasRouterMAC reports whether a router has this MAC on the segment.
func (s *Segment) HasRouterMAC(mac uint64) bool { return s.RouterPortWith(mac) != nil }

// HasMAC reports whether a port of the segment, or a router on it, has this MAC.
func (s *Segment) HasMAC(mac uint64) bool {
	return s.HasRouterMAC(mac) || s.AnyPort(func(p *Port) bool { return p.HasMAC(mac) })
}

// OnLink reports whether ip is on a subnet that a router has on the segment.
func (s *Segment) OnLink(ip netip.Addr) bool {
	return slices.ContainsFunc(s.RouterPorts, func(p *Port) bool { return p.Faces(ip) })
}

// MayAnswerFor reports whether a port of the segment could answer for an address that the database gives to none.
func (s *Segment) MayAnswerFor(ip netip.Addr) bool {
	return s.AnyPort(func(p *Port) bool {
		switch p.Type {
		case Virtual:
			_, listed := p.MACOf(ip) // only one of its addresses can be its virtual-ip
			return listed || p.VirtualIP() == ip
		case VIF, Remote:
			secured := slices.ContainsFunc(p.Security, func(e portaddr.Entry) bool { return e.HasMAC && lists(e, ip) })
			onlyReserves := len(p.entries) == 0 && p.Chassis == nil // as a VIP's port does on OpenStack
			mayHave := secured || len(p.Addresses) == 0
			return mayHave && !onlyReserves
		}
		return false
	})
}

// Neighbor returns the MAC that answers for ip on a segment.
func (n *Network) Neighbor(s *Segment, ip netip.Addr) (uint64, bool) {
	for _, p := range n.Owners[ip] {
		// Only a parent answers for a virtual port.
		if p.Datapath.Segment == s && p.Type != Virtual {
			return p.MACOf(ip)
		}
	}
	for _, p := range s.RouterPorts {
		if mac, ok := p.MACOf(ip); ok {
			return mac, true
		}
	}
	return 0, false
}
