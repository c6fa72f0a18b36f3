package delivery

import (
	"github.com/ovnverify/ovnverify/internal/follow"
	"github.com/ovnverify/ovnverify/internal/report"
	"github.com/ovnverify/ovnverify/internal/topology"
)

// This file has what ovn-kubernetes changes about where connections start.

// enterByHost starts a gateway router's VIP where local gateway mode does, and
// reports false if that is the localnet port after all.
//
// In that mode the host takes every connection from outside. It turns most into
// one to the cluster IP, which does come by the localnet port. Those that keep
// their client's address it sends in by the management port. Their VIP on the
// switch is judged as any other, so here they start out balanced.
func (c *checker) enterByHost(t *target, outside *class, management *topology.Port) bool {
	if !t.LB.SkipSNAT {
		if outside.uplink.Address.Contains(t.Addr.Addr()) {
			t.unused = "in local gateway mode the host takes its connections, and sends them to the cluster IP"
		}
		return t.unused != ""
	}
	if o, unusable := c.UnusablePort(management); unusable {
		o.Kind, t.ingressFault = report.VIPUnreachable, &o
		if !management.Disabled {
			o.Remedy = report.LookAtManagementPort
		}
		return true
	}
	if c.byHost[outside] == nil {
		c.byHost[outside] = &class{datapath: management.Datapath, ipv6: outside.ipv6, uplink: outside.uplink}
		if host := c.HostOn(management, outside.ipv6); host != nil {
			c.byHost[outside].clients = []*follow.Host{host.Forwarding(outside.clients[0].Addr)}
		}
	}
	t.classes, t.own = []*class{c.byHost[outside]}, 1
	return true
}
