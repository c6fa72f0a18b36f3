package service

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"github.com/ovnverify/ovnverify/kube"
	"github.com/ovnverify/ovnverify/ovnnb"
)

// This file knows how ovn-kubernetes names a node's switches and routers.

const (
	gatewayPrefix = "GR_"
	layer2Switch  = "ovn_layer2_switch"
)

var prefixSpelling = strings.NewReplacer("-", ".", "/", ".")

// networkPrefix returns what a network's rows and datapaths start with. This
// package knows networks by it; the default network's is empty.
func networkPrefix(network string) string {
	if network == "" || network == "default" {
		return ""
	}
	return prefixSpelling.Replace(network) + "_"
}

func rowNetwork(lb *ovnnb.LoadBalancer) string {
	if at := strings.LastIndex(lb.Name, "_Service_"); at >= 0 {
		return lb.Name[:at+1]
	}
	return ""
}

// splitGateway reads a gateway router's name. A node's has no underscore.
func splitGateway(dp *ovnnb.Datapath) (network, node string, ok bool) {
	name, ok := strings.CutPrefix(dp.Name, gatewayPrefix)
	at := strings.LastIndex(name, "_") + 1
	return name[:at], name[at:], ok && dp.Router
}

// A datapath is a switch or gateway router that serves one network's Services on one node.
type datapath struct {
	*ovnnb.Datapath
	node    *node
	network string
	// shared is set for a layer 2 switch that has other nodes' rows too.
	shared bool
}

// A node has what its Node object says, which may be no more than the name.
type node struct {
	kube.Node
	variables map[string]string
}

// findDatapaths returns those of a chassis, or of every node if it has no name.
func findDatapaths(intent *ovnnb.Intent, chassis, hostname string, nodes []kube.Node) (datapaths []*datapath) {
	switches, gateways := map[string]*ovnnb.Datapath{}, map[string]int{}
	for i := range intent.Datapaths {
		dp := &intent.Datapaths[i]
		if network, _, ok := splitGateway(dp); ok {
			gateways[network]++
		} else if !dp.Router {
			switches[dp.Name] = dp
		}
	}
	for i := range intent.Datapaths {
		router := &intent.Datapaths[i]
		network, name, ok := splitGateway(router)
		elsewhere := chassis != "" && router.Chassis != chassis
		if !ok || elsewhere {
			continue
		}
		n := newNode(name, nodes, intent.Variables[router.Chassis])
		if dp := cmp.Or(switches[network+name], switches[network+layer2Switch]); dp != nil {
			datapaths = append(datapaths, &datapath{dp, n, network, dp.Name != network+name && gateways[network] > 1})
		}
		datapaths = append(datapaths, &datapath{Datapath: router, node: n, network: network})
	}
	if len(datapaths) > 0 || chassis == "" {
		return datapaths
	}
	// With the gateway mode off, a node has only its switch.
	name := hostname
	if i := slices.IndexFunc(nodes, func(n kube.Node) bool { return n.Chassis == chassis }); i >= 0 {
		name = nodes[i].Name
	}
	if dp := switches[name]; dp != nil && slices.ContainsFunc(intent.LoadBalancers, func(lb *ovnnb.LoadBalancer) bool { return lb.Service != "" }) {
		return []*datapath{{Datapath: dp, node: newNode(name, nodes, intent.Variables[chassis])}}
	}
	return nil
}

func newNode(name string, nodes []kube.Node, variables map[string]string) *node {
	n := &node{variables: variables}
	if i := slices.IndexFunc(nodes, func(n kube.Node) bool { return n.Name == name }); i >= 0 {
		n.Node = nodes[i]
	}
	n.Name = name
	return n
}

// described reports whether the node's addresses are known.
func (n *node) described() bool { return len(n.GatewayIPs) > 0 }

func (n *node) has(addr netip.Addr) bool {
	return slices.Contains(n.GatewayIPs, addr) || slices.Contains(n.HostIPs, addr)
}

// Offsets into the masquerade subnet.
const (
	masqueradeHost  = 2 // stands for the node, as a backend on its router
	masqueradeLocal = 3 // is a VIP with only local backends, on its switch
)

// usualMasquerade has the defaults, old and new, for a node that names no subnet.
var usualMasquerade = []netip.Prefix{
	netip.MustParsePrefix("169.254.169.0/29"), netip.MustParsePrefix("169.254.0.0/17"), netip.MustParsePrefix("fd69::/112"),
}

func (n *node) isMasquerade(addr netip.Addr, offset int) bool {
	for range offset {
		addr = addr.Prev()
	}
	starts := func(subnet netip.Prefix) bool { return subnet.Masked().Addr() == addr }
	return slices.ContainsFunc(n.MasqueradeSubnets, starts) || slices.ContainsFunc(usualMasquerade, starts)
}

// nodePortAddresses are those on which every release serves NodePorts.
func (n *node) nodePortAddresses() (addrs []netip.Addr) {
	for _, addr := range n.GatewayIPs {
		// On a DPU, the gateway's address is not the host's.
		ofHost := n.HostIPs == nil || slices.Contains(n.HostIPs, addr)
		if n.NodePorts && ofHost {
			addrs = append(addrs, addr)
		}
	}
	return addrs
}

// A vip is an entry of a row, as this node sees it.
type vip struct {
	ovnnb.VIP
	lb *ovnnb.LoadBalancer
}

func (v vip) protocol() string { return string(cmp.Or(v.lb.Protocol, ovnnb.TCP)) }

// rows returns the datapath's load balancers by Service.
func (s *datapath) rows() map[string][]*ovnnb.LoadBalancer {
	rows := make(map[string][]*ovnnb.LoadBalancer, len(s.LoadBalancers))
	for _, lb := range s.LoadBalancers {
		if lb.Service != "" {
			rows[lb.Service] = append(rows[lb.Service], lb)
		}
	}
	return rows
}

// vips appends the entries of some rows that have an address on this node.
func (s *datapath) vips(into []vip, rows []*ovnnb.LoadBalancer) []vip {
	for _, lb := range rows {
		for _, v := range lb.VIPs {
			if v, _ := lb.Expand(v, s.node.variables); v.Addr.IsValid() {
				into = append(into, vip{v, lb})
			}
		}
	}
	return into
}
