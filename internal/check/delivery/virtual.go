package delivery

import (
	"slices"

	"github.com/ovnverify/ovnverify/internal/check/analysis"
	"github.com/ovnverify/ovnverify/internal/follow"
	"github.com/ovnverify/ovnverify/internal/report"
	"github.com/ovnverify/ovnverify/internal/topology"
)

// A virtual port is a second address of a VM, so its connections can fail where the VM's own work.

// tryVirtualPorts warns of those that a parent of this node cannot send from, and keeps the others as clients.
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
			isParents := func(other report.Finding) bool { return other.Kind == report.ClientCutOff && other.Key == h.Port.Name }
			if o := f.TryPort(h); !o.Fails() {
				c.virtual[h.Port] = append(c.virtual[h.Port], h)
			} else if o.Status == follow.Broken && !slices.ContainsFunc(result.Findings, isParents) {
				finding := cutOff(dp.Subject(), p.Name, noService, &o)
				finding.Severity, finding.Transient = report.Warning, true // it may be meant for another parent
				addOnce(result, finding)
			}
		}
	}
}
