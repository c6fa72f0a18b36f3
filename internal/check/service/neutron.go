package service

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/ovnverify/ovnverify/internal/expect"
	"github.com/ovnverify/ovnverify/internal/ovsdb"
	"github.com/ovnverify/ovnverify/internal/plaintext"
	"github.com/ovnverify/ovnverify/internal/report"
	"github.com/ovnverify/ovnverify/internal/topology"
	"github.com/ovnverify/ovnverify/ovnnb"
)

// This file holds Octavia's rows against Neutron's networks, routers and ports.

// neutron is what all of Octavia's rows are held against.
type neutron struct {
	*attachments
	// datapaths are the local ones, by name.
	datapaths map[string]*ovnnb.Datapath
	// switchPorts has the northbound rows that were read, by name: the routers' ports, and those that are down.
	switchPorts map[string]ovsdb.Row
	// network is nil if the evidence lacks the ports.
	network *topology.Network
	// floatingIPs has each local router's distributed ones, by the address that they lead to.
	floatingIPs map[*ovnnb.Datapath]map[netip.Addr]netip.Addr
}

func newNeutron(a *attachments) *neutron {
	n := &neutron{
		attachments: a, datapaths: map[string]*ovnnb.Datapath{}, switchPorts: map[string]ovsdb.Row{},
		floatingIPs: map[*ovnnb.Datapath]map[netip.Addr]netip.Addr{},
	}
	for _, row := range a.Northbound.Rows("Logical_Switch_Port") {
		n.switchPorts[row.String("name")] = row
	}
	if a.Southbound != nil && !a.Topology().LacksPortKeys {
		n.network = a.Topology()
	}
	for _, dp := range a.local {
		n.datapaths[dp.Name] = dp
		if router := n.router(dp); router != nil {
			n.floatingIPs[dp] = n.network.DistributedNAT(router)
		}
	}
	return n
}

// router returns nil unless dp is a local router whose ports are known.
func (n *neutron) router(dp *ovnnb.Datapath) *topology.Datapath {
	if n.network == nil || dp == nil || !dp.Router {
		return nil
	}
	return n.network.ByKey[n.keys[dp]]
}

// floatingIPOf returns a VIP's port's, which is not valid if it has none. Older captures lack the port.
func (n *neutron) floatingIPOf(port string) (_ netip.Addr, known bool) {
	row := n.switchPorts[port]
	addr, _ := netip.ParseAddr(row.Get("external_ids", "neutron:port_fip"))
	return addr, row.Get("external_ids", "neutron:port_name") != ""
}

// compareAttachments passes over any that are too many: the provider leaves those behind, and they do no harm.
func (r octaviaRow) compareAttachments() {
	seen := map[*ovnnb.Datapath]bool{nil: true}
	require := func(dp *ovnnb.Datapath, why string) {
		if !seen[dp] {
			seen[dp] = true
			r.require(dp, r.lb, "the load balancer is not on this "+kindOf(dp)+", "+why, report.SyncOctavia)
		}
	}
	for _, name := range r.Switches {
		require(r.datapaths[name], "which its ls_refs names")
	}
	for _, name := range r.Routers {
		require(r.datapaths[name], "which its lr_ref names")
		router := r.router(r.datapaths[name])
		if router == nil {
			continue
		}
		for _, link := range router.Links {
			if r.leadsToTenants(link) && firstInFamily(link.Addresses, r.VIP) {
				require(r.datapaths[link.Peer.Datapath.Name], "which is behind its router "+name)
			}
		}
	}
}

// leadsToTenants reports whether every release puts a router's rows on the switch behind one of its ports.
// None does behind its gateway, and the newest keep them off any physical network.
func (n *neutron) leadsToTenants(link *topology.Port) bool {
	to := link.Peer.Datapath
	isGateway := link.Redirect != nil || n.switchPorts[link.Peer.Name].Get("options", "nat-addresses") != ""
	return !isGateway && len(to.Localnets) == 0 && strings.HasPrefix(to.Name, "neutron-")
}

// firstInFamily goes by a router port's first network, as the provider does. The database sorts them as text.
func firstInFamily(addresses []topology.Address, of netip.Addr) bool {
	linkLocal := func(a topology.Address) bool { return a.Addr().IsLinkLocalUnicast() && a.Addr().Is6() }
	networks := slices.DeleteFunc(slices.Clone(addresses), linkLocal)
	asText := func(a, b topology.Address) int { return strings.Compare(a.String(), b.String()) }
	return len(networks) > 0 && slices.MinFunc(networks, asText).Addr().Is4() == of.Is4()
}

// judgeMappings requires that a health check can probe each member. It is only a
// warning where the member's port is gone and nothing has taken its address.
func (r octaviaRow) judgeMappings(v *expect.VIP, members []expect.Member) report.Finding {
	if !v.HealthChecked || r.network == nil {
		return report.Finding{}
	}
	var problems []string
	severity := report.Warning
	for _, m := range members {
		addr := m.Addr.Addr()
		name, _, _ := strings.Cut(v.Mapping(m.Addr), ":")
		mapped, owner := r.network.Ports[name], r.ownerOf(addr)
		var problem string
		switch {
		case m.Status == expect.MemberOffline && owner == nil, !slices.Contains(v.Backends, m.Addr):
			continue
		case name == "" && isRequired(m) && owner != nil:
			problem = fmt.Sprintf("names no port for the member %s", addr)
		case name == "", mapped != nil && hasAddress(mapped, addr):
			continue
		case mapped == nil:
			problem = fmt.Sprintf("gives the member %s the port %s, which does not exist", addr, name)
		default:
			problem = fmt.Sprintf("gives the member %s the port %s, which has other addresses", addr, name)
		}
		if owner != nil {
			problem += ", though the port " + owner.Name + " has the address"
		}
		if owner != nil || inSet(v.Usable, m.Addr) {
			severity = report.Error
		}
		problems = append(problems, problem)
	}
	if problems == nil {
		return report.Finding{}
	}
	const mostNamed = 3
	named := strings.Join(problems[:min(len(problems), mostNamed)], "; it ")
	return report.Finding{
		Kind: report.ServiceDiffers, Severity: severity, Parts: problems,
		Message: "not every member can be probed: ip_port_mappings " + named,
	}
}

func hasAddress(p *topology.Port, addr netip.Addr) bool {
	_, has := p.MACOf(addr)
	return has
}

// ownerOf returns the port that has a member's address, or nil. Tenants' addresses overlap, but the
// provider records each member's switch.
func (r octaviaRow) ownerOf(addr netip.Addr) *topology.Port {
	for _, p := range r.network.Owners[addr] {
		if slices.Contains(r.Switches, p.Datapath.Name) {
			return p
		}
	}
	return nil
}

// warnOfFloatingIPs finds the members whose own floating IP the row breaks. The router sends whatever comes
// from a member's port to its gateway, which has not seen a connection that the member's host translated.
// Neutron and the provider centralize such an address, but only if the VIP has a floating IP.
func (r octaviaRow) warnOfFloatingIPs(v *expect.VIP) {
	if v.Addr.Addr() != r.VIP || !r.Target.Has(v) {
		return
	}
	for _, dp := range r.on[r.lb] {
		if len(r.floatingIPs[dp]) == 0 {
			continue
		}
		var lost []string
		for _, backend := range v.Backends {
			if floating, ok := r.floatingIPs[dp][backend.Addr()]; ok {
				fails := netip.AddrPortFrom(floating, backend.Port())
				lost = append(lost, fmt.Sprintf("%s (of %s)", fails, backend.Addr()))
			}
		}
		if lost == nil {
			continue
		}
		message := "a member's own floating IP is distributed, and so fails on the member's port: " +
			plaintext.List(lost, 3)
		// Whoever serves the outside may well call its members from there too.
		facesVIP := func(link *topology.Port) bool { return link.Redirect != nil && link.Faces(r.VIP) }
		if r.FloatingIP.IsValid() || slices.ContainsFunc(r.router(dp).Links, facesVIP) {
			r.report(dp, v, report.Finding{
				Kind: report.SuspectConfig, Severity: report.Warning, Message: message,
				Remedy: report.AvoidMembersFloatingIP,
			})
		} else {
			r.result.Note(report.Name(v.Subject(nil)) + " works, but " + message)
		}
	}
}
