package service

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/ovnverify/ovnverify/internal/endpoint"
	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/plaintext"
	"github.com/ovnverify/ovnverify/ovnnb"
)

// This file compares nodes with each other. With interconnect, each has a
// database and a controller of its own, and one can fall behind.

// An Item is what should be the same on all nodes of a network: a VIP of a
// cluster-wide row or, without a VIP, that a Service has any row.
type Item struct {
	network           string
	Service, Protocol string
	VIP               netip.AddrPort
}

func (i Item) compare(o Item) int {
	return cmp.Or(cmp.Compare(i.Service, o.Service), i.VIP.Compare(o.VIP), cmp.Compare(i.Protocol, o.Protocol), cmp.Compare(i.network, o.network))
}

// A state is what a node has for an Item. The zero value is that it lacks it.
type state struct {
	present bool
	// perNode is set for a VIP in a row of the node's own, whose backends may be too.
	perNode, affinity bool
	backends          string
}

// A Zone is what one node's database has that the others should have too.
type Zone struct {
	switches map[string]string // by network
	states   map[Item]state
}

// NewZone reads a node's switches. It returns nil if the node is not ovn-kubernetes'.
func NewZone(e *evidence.Evidence) *Zone {
	datapaths := findDatapaths(e.Intent, e.Chassis, hostname(e.Placement, e.Chassis), nil)
	if e.Chassis == "" || len(datapaths) == 0 {
		return nil
	}
	z := &Zone{switches: map[string]string{}, states: map[Item]state{}}
	for _, at := range datapaths {
		if at.Router {
			continue
		}
		z.switches[at.network] = at.Name
		for _, lb := range at.LoadBalancers {
			if lb.Service != "" && rowNetwork(lb) == at.network {
				z.add(at.network, lb)
			}
		}
	}
	return z
}

func (z *Zone) add(network string, lb *ovnnb.LoadBalancer) {
	for _, v := range lb.VIPs {
		z.states[Item{network: network, Service: lb.Service}] = state{present: true}
		item := Item{network, lb.Service, vip{v, lb}.protocol(), v.Addr}
		if strings.HasSuffix(lb.Name, "_cluster") && lb.Service != openShiftDNS && v.Addr.IsValid() {
			backends := strings.Join(endpoint.Strings(set(slices.Clone(v.Backends))), " ")
			z.states[item] = state{present: true, affinity: lb.Affinity || len(lb.SelectionFields) > 0, backends: backends}
		} else if v.Addr.IsValid() && !z.states[item].present {
			z.states[item] = state{present: true, perNode: true}
		}
	}
}

// Zones folds zones as they arrive, so that none has to be kept. The zero value is empty.
type Zones struct {
	names    []string
	switches map[string]map[int32]string // by network and node
	variants map[Item][]variant
}

// A variant is a state and the nodes that have it.
type variant struct {
	state
	nodes []int32
}

// Add takes one node's zone.
func (all *Zones) Add(name string, z *Zone) {
	if all.variants == nil {
		all.variants, all.switches = map[Item][]variant{}, map[string]map[int32]string{}
	}
	node := int32(len(all.names))
	all.names = append(all.names, name)
	for network, name := range z.switches {
		if all.switches[network] == nil {
			all.switches[network] = map[int32]string{}
		}
		all.switches[network][node] = name
	}
	for item, s := range z.states {
		variants := all.variants[item]
		if i := slices.IndexFunc(variants, func(v variant) bool { return v.state == s }); i >= 0 {
			variants[i].nodes = append(variants[i].nodes, node)
		} else {
			all.variants[item] = append(variants, variant{s, []int32{node}})
		}
	}
}

// Owners returns the Services that any node has.
func (all *Zones) Owners() map[string]bool {
	owners := map[string]bool{}
	for item := range all.variants {
		owners[item.Service] = true
	}
	return owners
}

// An Outlier is one node's difference from the others.
type Outlier struct {
	Item
	Node, Datapath string
	// Peer is a node that it differs from.
	Peer       string
	Want, Have []string
	Message    string
	// ReleasesDiffer is set if two releases may write the two for one Service.
	ReleasesDiffer bool

	own, usual state
}

// Lacks reports whether the node has no such item.
func (o Outlier) Lacks() bool { return o.own == state{} }

// PeerLacks reports whether its peer has none.
func (o Outlier) PeerLacks() bool { return o.usual == state{} }

// Lasts reports whether later zones of the node and its peer show the same.
func (o Outlier) Lasts(node, peer *Zone) bool {
	return node != nil && peer != nil && node.states[o.Item] == o.own && peer.states[o.Item] == o.usual
}

// Compare returns the nodes that differ from most others, or from all others
// if there is no majority, and how many VIPs of how many nodes it compared.
func (all *Zones) Compare(wanted func(Item) bool) (outliers []Outlier, vips, nodes int) {
	explained := map[[2]string]bool{} // by Service and node
	// A Service as a whole sorts before its VIPs, and so comes after them here.
	for _, item := range slices.Backward(slices.SortedFunc(maps.Keys(all.variants), Item.compare)) {
		variants := all.comparable(item)
		if len(variants) == 0 || len(all.switches[item.network]) < 2 || !wanted(item) {
			continue
		}
		if item.VIP.IsValid() {
			vips++
		}
		for _, o := range all.outliers(item, variants) {
			if key := [2]string{item.Service, o.Node}; item.VIP.IsValid() || !explained[key] {
				outliers, explained[key] = append(outliers, o), true
			}
		}
	}
	slices.Reverse(outliers)
	return outliers, vips, len(all.names)
}

// comparable returns an item's variants, the commonest first, with the nodes
// that lack it as one of them. It returns none if no node has it cluster-wide.
func (all *Zones) comparable(item Item) []variant {
	every := all.variants[item]
	variants := slices.DeleteFunc(slices.Clone(every), func(v variant) bool { return v.perNode })
	count := 0
	for _, v := range every {
		count += len(v.nodes)
	}
	if len(variants) > 0 && count < len(all.switches[item.network]) {
		lacking := maps.Clone(all.switches[item.network])
		for _, v := range every {
			for _, node := range v.nodes {
				delete(lacking, node)
			}
		}
		variants = append(variants, variant{nodes: slices.Collect(maps.Keys(lacking))})
	}
	slices.SortFunc(variants, func(a, b variant) int {
		return cmp.Or(len(b.nodes)-len(a.nodes), cmp.Compare(all.first(a), all.first(b)))
	})
	return variants
}

// first returns the lowest name, since nodes are added in any order.
func (all *Zones) first(v variant) string {
	return all.names[slices.MinFunc(v.nodes, func(a, b int32) int { return cmp.Compare(all.names[a], all.names[b]) })]
}

func (all *Zones) outliers(item Item, variants []variant) (outliers []Outlier) {
	if len(variants) == 1 {
		return nil
	}
	for i, own := range variants {
		if majority := i == 0 && len(own.nodes) > len(variants[1].nodes); majority {
			continue
		}
		usual := variants[0]
		if i == 0 {
			usual = variants[1]
		}
		o := Outlier{
			Item: item, Peer: all.first(usual), own: own.state, usual: usual.state,
			Want: strings.Fields(usual.backends), Have: strings.Fields(own.backends),
		}
		o.Message, o.ReleasesDiffer = o.describe(len(usual.nodes))
		if len(own.nodes) == len(usual.nodes) {
			o.Message += "; only Kubernetes can tell which is right"
		}
		for _, node := range own.nodes {
			o.Node, o.Datapath = all.names[node], all.switches[item.network][node]
			outliers = append(outliers, o)
		}
	}
	return outliers
}

func (o Outlier) describe(others int) (message string, releasesDiffer bool) {
	them, what := o.Peer, "VIP"
	if others > 1 {
		them = fmt.Sprintf("%s and %s", o.Peer, plaintext.Count(others-1, "other node"))
	}
	if !o.VIP.IsValid() {
		what = "Service"
	}
	switch {
	case !o.own.present:
		return fmt.Sprintf("it lacks this %s, which is on %s", what, them), false
	case !o.usual.present:
		return fmt.Sprintf("it has this %s, which is not on %s", what, them), false
	case o.own.affinity != o.usual.affinity:
		return "its session affinity is not that on " + them, false
	}
	message = fmt.Sprintf("its backends (%s) are not those on %s (%s)",
		cmp.Or(plaintext.List(o.Have, 3), "none"), them, cmp.Or(plaintext.List(o.Want, 3), "none"))
	// During an upgrade, one release has every target port and another only one.
	return message, mixesPorts(o.Want) && len(o.Have) > 0 && !mixesPorts(o.Have) || mixesPorts(o.Have) && len(o.Want) > 0 && !mixesPorts(o.Want)
}

func mixesPorts(backends []string) bool {
	port := func(backend string) string { return backend[strings.LastIndexByte(backend, ':')+1:] }
	return slices.ContainsFunc(backends, func(backend string) bool { return port(backend) != port(backends[0]) })
}
