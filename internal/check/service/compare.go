package service

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"github.com/ovnverify/ovnverify/internal/plaintext"
	"github.com/ovnverify/ovnverify/kube"
	"github.com/ovnverify/ovnverify/ovnnb"
	"github.com/ovnverify/ovnverify/ovnsb"
)

// An Input is one node's intent, and the objects that it should follow from.
type Input struct {
	Objects *kube.Objects
	Intent  *ovnnb.Intent
	// Placement may be nil.
	Placement *ovnsb.Placement
	Chassis   string
	// Local reports whether a datapath is on the node. Nil means that all are.
	Local func(*ovnnb.Datapath) bool
	// Service, if set, is the only one to compare.
	Service string
}

// A Fault is the way in which a VIP disagrees with Kubernetes.
type Fault int

// The faults.
const (
	Missing Fault = iota + 1
	Differs
	Stale
	// Unserved is no fault: Kube-OVN has no VIP for a port without endpoints.
	Unserved
)

// A Mismatch is one VIP on one datapath.
type Mismatch struct {
	Fault Fault
	// ReleasesDiffer is set if some release writes just this.
	ReleasesDiffer    bool
	Service, Protocol string
	VIP               netip.AddrPort
	Datapath          *ovnnb.Datapath
	// LoadBalancer is nil if the VIP has no row.
	LoadBalancer *ovnnb.LoadBalancer
	Want, Have   []netip.AddrPort
	Message      string
}

// A Comparison is the result for one node.
type Comparison struct {
	Mismatches []Mismatch
	Notes      []string
	// Compared is set if the rows are ovn-kubernetes' or Kube-OVN's.
	Compared bool
	// KubeOVN says which.
	KubeOVN bool

	*cluster
	in        Input
	absences  absences
	datapaths []*datapath
	// networks has those of the namespaces that are not on the default one.
	networks map[string]string
	// unknown are the owners of rows that the evidence does not cover.
	unknown map[string]bool
	pods    map[string][]*kube.Pod // by namespace, once needed
}

// Compare holds a node's switches and routers against the Services.
func Compare(in Input) *Comparison {
	c := newComparison(in)
	switch {
	case c.KubeOVN:
		c.compareKubeOVN()
	case c.ofAnotherCluster():
		c.notef("Services were not compared: the cluster has neither the Node %s nor most of its Services, so it seems to be another; check the context", c.datapaths[0].node.Name)
		return c
	case len(c.datapaths) > 0:
		for _, s := range c.datapaths {
			c.compareDatapath(s)
		}
	default:
		c.notef("Services were not compared: the northbound database has neither ovn-kubernetes' switch for this node nor Kube-OVN's load balancers")
		return c
	}
	c.Compared = true
	c.noteGaps()
	return c
}

func newComparison(in Input) *Comparison {
	c := &Comparison{cluster: newCluster(in.Objects), in: in, unknown: map[string]bool{}}
	owners := make(map[string]bool, len(in.Intent.LoadBalancers))
	for _, lb := range in.Intent.LoadBalancers {
		if lb.Service != "" {
			owners[lb.Service] = true
		}
		c.KubeOVN = c.KubeOVN || isSharedRow(lb)
	}
	c.absences = c.cluster.absences(owners)
	if !c.KubeOVN {
		c.datapaths = findDatapaths(in.Intent, in.Chassis, Hostname(in.Placement, in.Chassis), c.Nodes)
		c.findNetworks()
	}
	return c
}

// ofAnotherCluster guards against a kubeconfig that points elsewhere.
func (c *Comparison) ofAnotherCluster() bool {
	hasNode := func(dp *datapath) bool {
		return slices.ContainsFunc(c.Nodes, func(n kube.Node) bool { return n.Name == dp.node.Name })
	}
	all := c.absences.all
	return c.Complete && len(c.Nodes) > 0 && len(c.datapaths) > 0 && all.absent > all.present && !slices.ContainsFunc(c.datapaths, hasNode)
}

// Hostname returns a chassis' host name, or failing that its own.
func Hostname(p *ovnsb.Placement, chassis string) string {
	if p == nil {
		return chassis
	}
	for _, c := range p.Chassis {
		if c.Name == chassis && c.Hostname != "" {
			return c.Hostname
		}
	}
	return chassis
}

// unnamedNetwork is a namespace's own network, of which this node has no sign.
const unnamedNetwork = "?"

// findNetworks trusts rows over mirrored slices, which may outlive their network.
func (c *Comparison) findNetworks() {
	c.networks = map[string]string{}
	for _, n := range c.Namespaces {
		if n.OwnNetwork {
			c.networks[n.Name] = unnamedNetwork
		}
	}
	for _, slice := range c.EndpointSlices {
		if network := networkPrefix(slice.Network); network != "" {
			c.networks[slice.Namespace] = network
		}
	}
	for _, lb := range c.in.Intent.LoadBalancers {
		if network := rowNetwork(lb); network != "" && c.services[lb.Service] != nil {
			c.networks[namespaceOf(lb.Service)] = network
		}
	}
}

func (c *Comparison) wants(service string) bool { return c.in.Service == "" || c.in.Service == service }

func (c *Comparison) notef(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(c.Notes, note) {
		c.Notes = append(c.Notes, note)
	}
}

// noteGaps says what the objects were not enough for.
func (c *Comparison) noteGaps() {
	const mostNamed = 10
	for i, m := range c.Malformed {
		if i == mostNamed {
			c.notef("%s more cannot be read", plaintext.Count(len(c.Malformed)-i, "Kubernetes object"))
			break
		}
		c.notef("%s", m)
	}
	if len(c.unknown) > 0 {
		c.notef("not compared with Kubernetes, since the evidence may lack their Services: %s", plaintext.List(slices.Sorted(maps.Keys(c.unknown)), 3))
	}
	var partial []string
	for _, s := range c.ordered {
		if !s.allSlices && s.served() && c.wants(s.key) {
			partial = append(partial, s.key)
		}
	}
	if len(partial) > 0 {
		c.notef("backends were not fully compared, since the evidence may lack EndpointSlices of %s", plaintext.List(partial, 3))
	}
}

// Covered returns a test for the Services that the objects are enough to
// judge, whether they exist or not. The owners are those of the nodes' rows.
func Covered(objects *kube.Objects, owners map[string]bool) func(service string) bool {
	c := newCluster(objects)
	absences := c.absences(owners)
	return func(key string) bool {
		if s := c.services[key]; s != nil {
			return s.allSlices
		}
		return absences.proves(key)
	}
}

// judge compares a VIP that the Service asks for.
func (c *Comparison) judge(dp *ovnnb.Datapath, s *service, v vip, b bounds) {
	message, releasesDiffer := b.judge(v.Backends)
	if sticky := v.lb.Affinity || len(v.lb.SelectionFields) > 0; sticky != s.Affinity && (message == "" || releasesDiffer) {
		message, releasesDiffer = "it has session affinity, and the Service does not", false
		if s.Affinity {
			message = "the Service has session affinity, and its row does not"
		}
	}
	if message != "" {
		m := v.mismatch(Differs, dp, message)
		m.Service, m.Want, m.ReleasesDiffer = s.key, b.want(), releasesDiffer
		c.Mismatches = append(c.Mismatches, m)
	}
}

func (v vip) mismatch(fault Fault, dp *ovnnb.Datapath, message string) Mismatch {
	return Mismatch{
		Fault: fault, Service: v.lb.Service, Protocol: v.protocol(), VIP: v.Addr, Datapath: dp, LoadBalancer: v.lb,
		Have: set(slices.Clone(v.Backends)), Message: message,
	}
}
