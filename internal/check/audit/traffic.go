package audit

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/ovnverify/ovnverify/internal/endpoint"
	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/ovn"
	"github.com/ovnverify/ovnverify/internal/ovn/ovnflow"
	"github.com/ovnverify/ovnverify/internal/topology"
	"github.com/ovnverify/ovnverify/ovnsb"
)

// A party is a port, a tunnel or a VIP, with one kind of the packets that it sends or that are sent to it.
type party struct {
	name    string
	headers openflow.Pattern
	// datapath is nil for a VIP or a tunnel. On it, the packets have these registers too.
	datapath  *topology.Datapath
	registers openflow.Pattern
}

func portParty(p *topology.Port, register *openflow.Field, headers openflow.Pattern) party {
	registers := exactly(openflow.Metadata, p.Datapath.Key).And(exactly(register, p.Key))
	return party{"port " + p.Name, headers, p.Datapath, registers}
}

// packets returns the party's as a table sees them on dp, or on any datapath if that is nil.
func (p party) packets(table uint8, dp *topology.Datapath) (_ openflow.Pattern, getThere bool) {
	switch {
	case table == 0, p.datapath == nil:
		return p.headers, true
	case dp == nil, dp == p.datapath:
		return p.headers.And(p.registers), true
	}
	return p.headers, dp.Router && dp.Component == p.datapath.Component
}

var (
	ipv4Packets = exactly(openflow.EthType, openflow.EthTypeIPv4)
	ipv6Packets = exactly(openflow.EthType, openflow.EthTypeIPv6)
	arpPackets  = exactly(openflow.EthType, 0x0806)
	ipAddresses = openflow.Fields("ip_src", "ipv6_src", "arp_spa")
)

func hasAddress(field *openflow.Field, ip netip.Addr) openflow.Pattern {
	return openflow.NewPattern(field.All(), openflow.FromAddr(ip), openflow.Ones(field.Width))
}

func packetsTo(ip netip.Addr) openflow.Pattern {
	if ip.Is4() {
		return ipv4Packets.And(hasAddress(openflow.IPv4Dst, ip))
	}
	return ipv6Packets.And(hasAddress(openflow.IPv6Dst, ip))
}

// packetsFrom returns the kinds that a host cannot do without: TCP, UDP and ARP.
func packetsFrom(ip netip.Addr) (kinds []openflow.Pattern) {
	packets := ipv6Packets.And(hasAddress(openflow.IPv6Src, ip))
	if ip.Is4() {
		packets = ipv4Packets.And(hasAddress(openflow.IPv4Src, ip))
	}
	for _, protocol := range []string{"tcp", "udp"} {
		kinds = append(kinds, packets.And(exactly(openflow.IPProto, uint64(ovn.ProtocolNumber(protocol)))))
	}
	if ip.Is4() {
		kinds = append(kinds, arpPackets.And(hasAddress(openflow.FieldNamed("arp_spa"), ip)))
	}
	return kinds
}

func (a *auditor) comparedPorts() (ports []*topology.Port) {
	for _, dp := range a.sb.Datapaths {
		if a.sb.compared[dp] {
			ports = append(ports, dp.Ports...)
		}
	}
	return ports
}

// senders returns where this chassis' packets come from: workloads with their addresses, and then the ports and
// tunnels that carry those of others, in the address families that are in use.
func (a *auditor) senders() (senders []party) {
	var carriers []party
	usesIPv6 := false
	for _, p := range a.comparedPorts() {
		usesIPv6 = usesIPv6 || slices.ContainsFunc(p.Addresses, func(a topology.Address) bool { return a.Addr().Is6() })
		ofports := a.sb.ofports(p)
		if len(ofports) == 0 && !a.sb.isLocal(p) {
			continue
		}
		in := exactly(openflow.InPort, uint64(openflow.PortNames["ANY"])) // a port inside OVN has no input flow
		if len(ofports) > 0 {
			in = exactly(openflow.InPort, uint64(ofports[0]))
		}
		if slices.Contains(ofports, anyPort) {
			in = nil
		}
		if len(ofports) == 0 || len(p.Addresses) == 0 {
			carriers = append(carriers, portParty(p, ovnflow.Inport, in))
			continue
		}
		for _, address := range p.Addresses {
			for _, kind := range packetsFrom(address.Addr()) {
				headers := kind.And(in).And(exactly(openflow.EthSrc, address.MAC))
				senders = append(senders, portParty(p, ovnflow.Inport, headers))
			}
		}
	}
	for _, t := range a.sb.Tunnels {
		carriers = append(carriers, party{name: "tunnel " + t.Name, headers: exactly(openflow.InPort, uint64(t.OFPort))})
	}
	kinds := packetsFrom(netip.IPv4Unspecified())
	if usesIPv6 {
		kinds = append(kinds, packetsFrom(netip.IPv6Unspecified())...)
	}
	for _, c := range carriers {
		for _, kind := range kinds {
			senders = append(senders, party{c.name, c.headers.And(kind.Without(ipAddresses)), c.datapath, c.registers})
		}
	}
	return senders
}

// receivers returns the VIPs and the ports of this chassis' datapaths.
func (a *auditor) receivers() (receivers []party) {
	var balancing []ovnsb.LogicalFlow
	for i := range a.sb.logicalFlows {
		if l := &a.sb.logicalFlows[i]; len(l.installed) > 0 && openflow.Has[openflow.ToGroup](l.installed[0].Flow) {
			balancing = append(balancing,
				ovnsb.LogicalFlow{Stage: l.stageName(), Match: l.row.String("match"), Actions: l.row.String("actions")})
		}
	}
	for vip := range ovn.IndexLogicalFlows(balancing, a.sb.variables).Deciding {
		headers := packetsTo(vip.Addr.Addr())
		if vip.Addr.Port() != 0 {
			headers = headers.And(exactly(openflow.IPProto, uint64(vip.Protocol)))
			headers = headers.And(exactly(openflow.DstPort, uint64(vip.Addr.Port())))
		}
		receivers = append(receivers, party{name: "VIP " + endpoint.Format(vip.Addr), headers: headers})
	}
	slices.SortFunc(receivers, func(a, b party) int { return cmp.Compare(a.name, b.name) })
	for _, p := range a.comparedPorts() {
		for _, address := range p.Addresses {
			if p.Chassis != nil || p.Peer != nil {
				headers := packetsTo(address.Addr()).And(exactly(openflow.EthDst, address.MAC))
				receivers = append(receivers, portParty(p, ovnflow.Outport, headers))
			}
		}
	}
	return receivers
}
