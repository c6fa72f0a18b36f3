package delivery

import (
	"net/netip"
	"slices"

	"github.com/ovnverify/ovnverify/internal/check/analysis"
	"github.com/ovnverify/ovnverify/internal/follow"
	"github.com/ovnverify/ovnverify/internal/report"
	"github.com/ovnverify/ovnverify/internal/topology"
)

// A virtual port is a second address of a VM, so its connections can fail where the VM's own work.

// tryVirtualPorts warns of those that a parent of this node cannot send from.
func (c *checker) tryVirtualPorts(f *follow.Follower, result *analysis.Result) {
	for _, dp := range c.pass.Datapaths {
		for _, p := range c.ByKey[dp.Key].Ports {
			if p.Type != topology.Virtual || !p.VirtualIP().IsValid() || len(c.named) > 0 {
				continue
			}
			h := c.HostAt(p, p.VirtualIP())
			if h.Port == p || h.Port.Chassis != c.Self || h.Port.Claim(p).MAC == 0 {
				continue
			}
			if o := f.TryPort(h); o.Status == follow.Broken {
				finding := cutOff(dp.Subject(), p.Name, &o)
				finding.Severity, finding.Transient = report.Warning, true // it may be meant for another parent
				addOnce(result, finding)
			}
		}
	}
}

// otherAddressesOf returns a backend's own machine as it sends from each other address, if it is of a class and
// holds a virtual port. OVN takes such a connection for no hairpin.
func (c *checker) otherAddressesOf(k *class, backend netip.Addr) (hosts []*follow.Host) {
	for _, p := range c.Owners[backend] {
		if len(p.Floating()) == 0 || p.Datapath != k.datapath || p.Chassis != c.Self || k.uplink != nil {
			continue
		}
		for _, a := range slices.Concat(p.Addresses, p.Floating()) {
			if a.Addr() != backend && k.subnet.Contains(a.Addr()) {
				hosts = append(hosts, c.HostAt(p, a.Addr()))
			}
		}
	}
	return hosts
}
