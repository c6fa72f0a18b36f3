package cluster

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/topology"
)

// firstSharedKey begins the datapath keys that OVN sets aside for switches which span zones.
const firstSharedKey = 0xff0000

// noTunnel is the address that a node has for a chassis which it knows, and has no tunnel to.
const noTunnel = "no tunnel"

// A summarizer reads one node's summary from its model.
type summarizer struct {
	*topology.Network
	summary
	// everyZoneKnows is set where every zone has all other nodes' chassis, transit ports and subnets.
	everyZoneKnows bool
	// networks names each component as other nodes do: after its switch that spans zones, if it has one.
	networks map[*topology.Component]string
	shared   []*topology.Datapath
}

// summarize returns the zero value for evidence that lacks the ports.
func summarize(e *evidence.Evidence) summary {
	if e == nil || !e.Coverage().Parts.Has(evidence.Placement|evidence.Wiring) {
		return summary{}
	}
	s := &summarizer{Network: topology.New(e), everyZoneKnows: e.Platform() == evidence.OVNKubernetes}
	if s.LacksPortKeys {
		return summary{}
	}
	s.nameNetworks()
	s.findEnds()
	s.addTunnels()
	for _, d := range s.shared {
		s.addKeys(d)
		s.addSubnets(d)
	}
	s.addRoutes(e)
	return s.summary
}

func (s *summarizer) nameNetworks() {
	s.networks = map[*topology.Component]string{}
	for _, d := range s.Datapaths {
		hasRemote := slices.ContainsFunc(d.Ports, func(p *topology.Port) bool { return p.Type == topology.Remote })
		if spans := hasRemote || d.Key >= firstSharedKey; spans && !d.Router {
			s.shared = append(s.shared, d)
		}
	}
	slices.SortFunc(s.shared, func(a, b *topology.Datapath) int { return cmp.Compare(a.Name, b.Name) })
	for _, d := range slices.Concat(s.shared, s.Datapaths) {
		if s.networks[d.Component] == "" {
			s.networks[d.Component] = strings.Clone(d.Name)
		}
	}
}

// endsOf returns a port's addresses, if it is a host's that works here.
func (s *summarizer) endsOf(p *topology.Port) (ends []end) {
	if p.Type != topology.VIF || p.Chassis != s.Self || p.Disabled || p.IsDown() {
		return nil
	}
	if p.IsManagement() && slices.Contains(s.shared, p.Datapath) {
		return nil // on a switch that spans zones, each node's has the same address, and serves only its own pods
	}
	for _, a := range p.Addresses {
		if !a.Addr().IsLinkLocalUnicast() {
			on := segment{s.networks[p.Datapath.Component], a.Addr().Is6()}
			ends = append(ends, end{on, strings.Clone(p.Name), a.Addr()})
		}
	}
	return ends
}

// findEnds prefers the node's own port, which no pod's policy stops.
func (s *summarizer) findEnds() {
	s.ends = map[segment]end{}
	for _, d := range s.Datapaths {
		for _, p := range d.Ports {
			for _, e := range s.endsOf(p) {
				if _, taken := s.ends[e.segment]; !taken || p.IsManagement() {
					s.ends[e.segment] = e
				}
			}
		}
	}
}

// endOn returns a host of a datapath's network.
func (s *summarizer) endOn(d *topology.Datapath) (end, bool) {
	network := s.networks[d.Component]
	if e, ok := s.ends[segment{network, false}]; ok {
		return e, true
	}
	e, ok := s.ends[segment{network, true}]
	return e, ok
}

func (s *summarizer) addTunnels() {
	own := s.OwnAddresses
	if len(own) == 0 {
		own = s.Self.Addresses
	}
	if len(own) == 0 {
		return // the evidence has no addresses
	}
	claimed := ownClaim{topic: topic{kind: tunnelAddress, name: strings.Clone(s.Self.Name)}}
	for _, addr := range own {
		claimed.values = append(claimed.values, addr.String())
	}
	byName := func(a, b end) int { return cmp.Or(cmp.Compare(a.network, b.network), a.addr.Compare(b.addr)) }
	for _, claimed.end = range slices.SortedFunc(maps.Values(s.ends), byName) {
		isShared := func(d *topology.Datapath) bool { return d.Name == claimed.end.network }
		claimed.required = s.everyZoneKnows && slices.ContainsFunc(s.shared, isShared)
		s.own = append(s.own, claimed)
	}
	for _, c := range s.Chassis {
		if c != s.Self && c.SharesZone(s.Self) {
			for _, value := range s.addressesFor(c) {
				s.beliefs = append(s.beliefs, claim{topic{kind: tunnelAddress, name: c.Name}, value})
			}
		}
	}
}

// addressesFor returns where this node sends the packets for a chassis.
func (s *summarizer) addressesFor(c *topology.Chassis) (values []string) {
	tunnels := s.TunnelsTo(c)
	if len(tunnels) == 0 && len(s.OwnAddresses) > 0 {
		return []string{noTunnel}
	}
	var addresses []netip.Addr
	for _, port := range tunnels {
		if remote := s.Interfaces[port].Remote; remote.IsValid() {
			addresses = append(addresses, remote)
		}
	}
	if addresses == nil {
		addresses = c.Addresses // the flows choose, or the evidence lacks the tunnels
	}
	for _, addr := range addresses {
		values = append(values, addr.String())
	}
	return values
}

func (s *summarizer) addKeys(shared *topology.Datapath) {
	for _, p := range shared.Ports {
		keys := claim{topic{kind: tunnelKeys, name: p.Name}, fmt.Sprintf("switch %d and port %d", shared.Key, p.Key)}
		if p.Type == topology.Remote {
			s.beliefs = append(s.beliefs, keys)
			continue
		}
		own := ownClaim{topic: topic{kind: tunnelKeys, name: strings.Clone(p.Name)}, values: []string{keys.value}}
		if ends := s.endsOf(p); len(ends) > 0 {
			own.end = ends[0] // pods come and go, so a zone may not know of it yet
			s.own = append(s.own, own)
		} else if e, ok := s.endOn(shared); ok && p.Peer != nil {
			own.end, own.required = e, s.everyZoneKnows && shared.VIFs == 0
			s.own = append(s.own, own)
		}
	}
}

// addSubnets claims the subnets that other zones reach by this one's port on a transit switch.
func (s *summarizer) addSubnets(shared *topology.Datapath) {
	if shared.VIFs > 0 {
		return // its hosts need no route
	}
	for _, link := range shared.Links {
		for _, ipv6 := range []bool{false, true} {
			e, ok := s.ends[segment{s.networks[shared.Component], ipv6}]
			if !ok {
				continue
			}
			for _, routerPort := range link.Peer.Datapath.Links {
				if subnet, faces := routerPort.SubnetOf(e.addr); faces {
					s.claimSubnet(topic{route, e.network, subnet.Masked().String()}, link, e)
				}
			}
		}
	}
}

// claimSubnet adds a way to a subnet. A zone may be on several transit switches, and a route by any of them is right.
func (s *summarizer) claimSubnet(subnet topic, by *topology.Port, e end) {
	i := slices.IndexFunc(s.own, func(own ownClaim) bool { return own.topic == subnet })
	if i < 0 {
		i, s.own = len(s.own), append(s.own, ownClaim{topic: subnet, end: e, required: s.everyZoneKnows})
	}
	s.own[i].values = append(s.own[i].values, strings.Clone(by.Name))
}

// addRoutes notes to which other zone's port each route leads.
func (s *summarizer) addRoutes(e *evidence.Evidence) {
	if len(s.shared) == 0 {
		return
	}
	for r := range s.Routes(e) {
		for _, hop := range s.Owners[r.NextHop] {
			if r.Main && !r.BySource && hop.Type == topology.Remote && hop.Datapath.Component == r.Router.Component {
				to := topic{route, s.networks[r.Router.Component], r.Prefix.Masked().String()}
				s.beliefs = append(s.beliefs, claim{to, hop.Name})
			}
		}
	}
}
