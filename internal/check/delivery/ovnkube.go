package delivery

import (
	"regexp"
	"strings"

	"github.com/ovnverify/ovnverify/internal/ovn/portaddr"
	"github.com/ovnverify/ovnverify/internal/ovsdb/tables"
	"github.com/ovnverify/ovnverify/internal/ptr"
	"github.com/ovnverify/ovnverify/internal/report"
	"github.com/ovnverify/ovnverify/internal/topology"
)

// This file has what ovn-kubernetes changes about where connections start.

// isManagement tells ovn-kubernetes' port for the node itself. Its replies may
// be masqueraded in ways that only the host undoes, so its failure proves nothing.
func isManagement(p *topology.Port) bool { return strings.HasPrefix(p.Name, "k8s-") }

var routeNextHop = regexp.MustCompile(`\b(?:xx)?reg0 = ([[:xdigit:].:]+);`)

// findLocalGateways returns the management port of each network that is in local
// gateway mode on this node, by the network's component. In that mode the
// source route of the node's pods leads to that port, and not to the gateway router.
func (c *checker) findLocalGateways() map[*topology.Component]*topology.Port {
	found := map[*topology.Component]*topology.Port{}
	for _, row := range c.pass.Southbound.Rows("Logical_Flow") {
		if !strings.Contains(row.String("match"), ".src == ") || topology.StageName(row) != tables.Routing {
			continue
		}
		parts := routeNextHop.FindStringSubmatch(row.String("actions"))
		if parts == nil {
			continue
		}
		next, _ := portaddr.ParseIP(parts[1]) // what is no address has no owner
		for _, router := range c.DatapathsOf(row) {
			for _, p := range c.Owners[next.Addr()] {
				if isManagement(p) && p.Datapath.Segment.HasRouter(router) && c.isThisNodes(p) {
					found[router.Component] = p
				}
			}
		}
	}
	return found
}

func (c *checker) isThisNodes(p *topology.Port) bool {
	if p.Chassis != nil {
		return p.Chassis == c.Self
	}
	return c.BelongsHere(p)
}

// enterByHost starts a gateway router's VIP where local gateway mode does, and
// reports false if that is the localnet port after all.
//
// In that mode the host takes every connection from outside. It turns most into
// one to the cluster IP, which does come by the localnet port. Those that keep
// their client's address it sends in by the management port. Their VIP on the
// switch is judged as any other, so here they start out balanced.
func (c *checker) enterByHost(t *target, outside *externalSubnet, management *topology.Port) bool {
	if !t.LB.SkipSNAT {
		if outside.address.Contains(t.Addr.Addr()) {
			t.unused = "in local gateway mode the host takes its connections, and sends them to the cluster IP"
		}
		return t.unused != ""
	}
	if o, unusable := c.unusablePort(management); unusable {
		t.ingressFault = ptr.To(o.as(report.VIPUnreachable))
		if !management.Disabled {
			t.ingressFault.remedy = report.LookAtManagementPort
		}
		return true
	}
	for _, host := range c.asClients(management, t.Addr.Addr().Is6()) {
		from := &client{port: management, addr: outside.clients[0].addr, frame: host.frame, byHost: true}
		t.clients = append(t.clients, from)
	}
	return true
}
