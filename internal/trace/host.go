package trace

import (
	"net/netip"
	"strings"

	"github.com/ovnverify/ovnverify/internal/check/gateway"
	"github.com/ovnverify/ovnverify/internal/errs"
	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/expect"
	"github.com/ovnverify/ovnverify/internal/follow"
	"github.com/ovnverify/ovnverify/internal/ovn"
	"github.com/ovnverify/ovnverify/internal/report"
	"github.com/ovnverify/ovnverify/internal/topology"
)

// This file has a node's own host as the client. It sends to a cluster IP by
// ovn-kubernetes' gateway bridge, and to a pod by its own port on the integration bridge.

// HostName returns the NAME of a client that is written "node/NAME".
func HostName(client string) (name string, ok bool) { return strings.CutPrefix(client, "node/") }

func locateHost(sample *expect.Node, name string) Place {
	names := func(n *expect.Node) (string, string) { return n.Chassis, n.Host() }
	if len(evidence.Named([]*expect.Node{sample}, name, names)) > 0 {
		return Place{Here: true}
	}
	return Place{Node: name}
}

func hostSource(sample *expect.Node, client string) (source, error) {
	network := sample.Topology()
	s := source{port: client, isHost: true}
	name, _ := HostName(client)
	// These are the names that ovn-kubernetes and Kube-OVN give the node's own port.
	for _, port := range []string{"k8s-" + name, "node-" + name, "k8s-" + sample.Host(), "node-" + sample.Host()} {
		if p := network.Ports[port]; p != nil && s.addresses == nil {
			s.port = port
			for _, a := range p.Addresses {
				s.addresses = append(s.addresses, a.Addr())
			}
		}
	}
	for _, d := range network.Datapaths {
		for _, link := range d.Links {
			s.addresses = append(s.addresses, masqueradesOf(network, link)...)
		}
	}
	if len(s.addresses) == 0 {
		return s, errs.Newf(errs.ErrNoMatch,
			"the host %s has no way of its own into OVN; give its address, as for any client outside", name)
	}
	return s, nil
}

func masqueradesOf(network *topology.Network, link *topology.Port) (addresses []netip.Addr) {
	for _, ipv6 := range []bool{false, true} {
		if m, ok := network.Masquerade(link, ipv6); ok && network.EndsHere(link) {
			addresses = append(addresses, m.Host)
		}
	}
	return addresses
}

// hostFor returns nil if only the host's own rules and routes can say where its packet goes.
func (t *tracer) hostFor(n *follow.Node, to destination) *follow.Host {
	ipv6 := to.key.Addr.Addr().Is6()
	switch own := n.Ports[t.source.port]; {
	case to.isVIP && gateway.HostSendsTo(t.nodes[0].Pass, to.key):
		return n.OwnHost(ipv6)
	case to.isVIP || own == nil:
		return nil
	default:
		return n.HostOn(own, ipv6)
	}
}

// mayBypassOVN reports whether a way from the host's own port found nothing of OVN's at its destination.
func (t *tracer) mayBypassOVN(to destination, o *follow.Outcome) bool {
	isPod := o.Owner != nil || o.WantsNode != "" || podWith(t.nodes[0].Pass.Kubernetes, to.key.Addr.Addr()).Name != ""
	return t.source.isHost && !to.isVIP && !isPod
}

// leftToHost is the way of a connection that the host does not send to OVN as it is.
func (t *tracer) leftToHost(to destination) Way {
	node := t.nodes[0].Name()
	reason := "the host's own routes decide where it sends to that address, and they are not checked"
	if to.isVIP {
		reason = "the host's own rules take its connections to that address, and they are not checked"
	}
	return Way{Way: report.Way{
		Client: "node/" + node, Protocol: ovn.ProtocolName(to.key.Protocol), Target: to.String(),
		Outcome: report.WayUnknown, Node: node, Leg: report.Request, Reason: reason,
	}}
}
