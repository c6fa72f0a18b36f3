package health

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/ovnverify/ovnverify/internal/check/vip"
	"github.com/ovnverify/ovnverify/internal/endpoint"
	"github.com/ovnverify/ovnverify/internal/ovn/portaddr"
	"github.com/ovnverify/ovnverify/internal/plaintext"
	"github.com/ovnverify/ovnverify/internal/report"
	"github.com/ovnverify/ovnverify/internal/topology"
)

// reportWrongPorts warns of backends whose mapping names another port than theirs, since they are
// never probed. It reports whether it did.
func (c *checker) reportWrongPorts(v *checked) bool {
	var wrong []string
	remedy := report.LookAtPortMappings
	for _, p := range v.probes {
		_, leftOut := slices.BinarySearchFunc(v.Unmonitored, p.backend, netip.AddrPort.Compare)
		missing := p.port == nil && leftOut // a port of another zone is unknown here, but has a monitor
		if !missing && !p.portLacksAddress() {
			continue
		}
		problem := "which does not have that address"
		if missing {
			problem = "which does not exist"
		}
		text := fmt.Sprintf("the mapping of %s names the port %q, %s", endpoint.Format(p.backend), p.portName, problem)
		switch owner := c.ownerOf(v, p.backend.Addr()); {
		case owner != nil:
			wrong, remedy = append(wrong, fmt.Sprintf("%s (%s has it)", text, owner.Name)), report.CorrectPortMapping
		case missing && len(v.Listed) == 0: // while others serve, it is only a backend that has gone
			wrong = append(wrong, text)
		}
	}
	if wrong == nil {
		return false
	}
	kind, message := report.SuspectConfig, "a backend is never probed: "
	if !slices.ContainsFunc(v.on, func(on vip.Verified) bool { return len(on.Backends) > 0 }) {
		kind, message = report.BackendUnreachable, "the health check leaves no backend: "
	}
	c.warn(v, kind, message+plaintext.List(wrong, mostNamed), remedy)
	return true
}

// portLacksAddress reports whether the mapping's port has only other addresses than the backend's.
func (p probe) portLacksAddress() bool {
	if p.port == nil || len(p.port.Addresses) == 0 {
		return false
	}
	_, has := p.port.MACOf(p.backend.Addr())
	return !has
}

// ownerOf returns the working port that has a backend's address, in a network that serves v, or nil.
func (c *checker) ownerOf(v *checked, backend netip.Addr) *topology.Port {
	network := c.Topology()
	for _, owner := range network.Owners[backend] {
		sameNetwork := func(on vip.Verified) bool {
			d := network.ByKey[on.Datapath.Key]
			return d != nil && d.Component == owner.Datapath.Component
		}
		if owner.Works() && slices.ContainsFunc(v.on, sameNetwork) {
			return owner
		}
	}
	return nil
}

// A probeSource is an address that probes are sent from, to one port.
type probeSource struct {
	port   string
	source netip.Addr
}

// reportTakenSources warns of a probe's source that is already in use. The backend's switch answers
// for a source with the monitor's MAC, ahead of the address's owner, who thus gets no packets from that switch.
func (c *checker) reportTakenSources(v *checked) {
	var taken []string
	seen := map[*topology.Port]bool{}
	for _, p := range v.probes {
		owner := c.userOfSource(v, p)
		if owner == nil || seen[owner] {
			continue
		}
		seen[owner] = true
		loss := "cannot reach that port"
		if owner.Datapath.Router {
			loss = "lose their router"
		}
		const format = "the probes' source %s is the address of %s, and the switch %s answers for it " +
			"with the monitor's MAC, so its hosts %s"
		taken = append(taken, fmt.Sprintf(format, p.source, owner.Name, p.port.Datapath, loss))
	}
	if taken != nil {
		c.warn(v, report.SuspectConfig, plaintext.List(taken, mostNamed), report.ChangeProbeSource)
	}
}

// userOfSource returns the port that p's source is taken from, or nil. A port that
// only reserves the address, as Octavia's and Kube-OVN's do, loses nothing.
func (c *checker) userOfSource(v *checked, p probe) *topology.Port {
	if p.port == nil {
		return nil
	}
	segment := p.port.Datapath.Segment
	for _, owner := range c.Topology().Owners[p.source] {
		inUse := owner.Works() || len(owner.OFPorts) > 0
		if inUse && owner.Datapath.Segment == segment {
			return owner
		}
	}
	for _, gateway := range segment.RouterPorts {
		if mac, has := gateway.MACOf(p.source); has && !c.probesAsRouter(v, p, gateway, mac) {
			return gateway
		}
	}
	return nil
}

// probesAsRouter reports whether probes borrow a router port's MAC with its address, which harms nobody.
// OVN does so from 26.03 on, if that router has the load balancer.
func (c *checker) probesAsRouter(v *checked, p probe, gateway *topology.Port, mac uint64) bool {
	if c.probeMACs == nil {
		c.probeMACs = map[probeSource]uint64{}
		for _, row := range c.Southbound.Rows("Service_Monitor") {
			source, err := netip.ParseAddr(row.String("src_ip"))
			if entries := portaddr.Parse(row.Strings("src_mac")); err == nil && len(entries) > 0 {
				c.probeMACs[probeSource{row.String("logical_port"), source}] = entries[0].MAC
			}
		}
	}
	if used, known := c.probeMACs[probeSource{p.portName, p.source}]; known {
		return used == mac
	}
	return slices.Contains(gateway.Datapath.Intent.LoadBalancers, v.LB) // older captures do not say
}
