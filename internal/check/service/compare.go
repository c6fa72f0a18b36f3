package service

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"github.com/ovnverify/ovnverify/internal/endpoint"
	"github.com/ovnverify/ovnverify/internal/expect"
	"github.com/ovnverify/ovnverify/internal/plaintext"
	"github.com/ovnverify/ovnverify/internal/report"
	"github.com/ovnverify/ovnverify/kube"
	"github.com/ovnverify/ovnverify/ovnnb"
	"github.com/ovnverify/ovnverify/ovnsb"
)

// A comparison holds one node's rows against the cluster.
type comparison struct {
	*cluster
	node   *expect.Node
	target expect.Target
	// kubeOVN is set if the rows are Kube-OVN's. Otherwise datapaths has ovn-kubernetes'.
	kubeOVN   bool
	datapaths []*datapath
	// keys has the tunnel key of each local datapath.
	keys     map[*ovnnb.Datapath]uint64
	absences absences
	// networks has those of the namespaces that are not on the default one.
	networks map[string]string
	pods     map[string][]*kube.Pod // by namespace, once needed

	findings []report.Finding
	notes    []string
	// unknown are the owners of rows that the evidence does not cover.
	unknown map[string]bool
}

func newComparison(n *expect.Node, target expect.Target) *comparison {
	c := &comparison{cluster: newCluster(n.Kubernetes), node: n, target: target, keys: map[*ovnnb.Datapath]uint64{}, unknown: map[string]bool{}}
	for _, dp := range n.Datapaths {
		c.keys[dp.Intent] = dp.Key
	}
	owners := make(map[string]bool, len(n.Intent.LoadBalancers))
	for _, lb := range n.Intent.LoadBalancers {
		if lb.Service != "" {
			owners[lb.Service] = true
		}
		c.kubeOVN = c.kubeOVN || isSharedRow(lb)
	}
	c.absences = c.cluster.absences(owners)
	if !c.kubeOVN {
		c.datapaths = findDatapaths(n.Intent, n.Chassis, hostname(n.Placement, n.Chassis), c.Nodes)
		c.findNetworks()
	}
	return c
}

// compare fills in the findings and notes, or says why it cannot.
func (c *comparison) compare() (why string) {
	switch {
	case c.kubeOVN:
		c.compareKubeOVN()
	case len(c.datapaths) == 0:
		return "the northbound database has neither ovn-kubernetes' switch for this node nor Kube-OVN's load balancers"
	case c.ofAnotherCluster():
		return fmt.Sprintf("the cluster has neither the Node %s nor most of its Services, so it seems to be another; check the context", c.datapaths[0].node.Name)
	}
	for _, dp := range c.datapaths {
		c.compareDatapath(dp)
	}
	c.noteGaps()
	return ""
}

// ofAnotherCluster guards against a kubeconfig that points elsewhere.
func (c *comparison) ofAnotherCluster() bool {
	hasNode := func(dp *datapath) bool {
		return slices.ContainsFunc(c.Nodes, func(n kube.Node) bool { return n.Name == dp.node.Name })
	}
	all := c.absences.all
	return c.Complete && len(c.Nodes) > 0 && all.absent > all.present && !slices.ContainsFunc(c.datapaths, hasNode)
}

// hostname returns a chassis' host name, or failing that its own.
func hostname(p *ovnsb.Placement, chassis string) string {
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
func (c *comparison) findNetworks() {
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
	for _, lb := range c.node.Intent.LoadBalancers {
		if network := rowNetwork(lb); network != "" && c.services[lb.Service] != nil {
			c.networks[namespaceOf(lb.Service)] = network
		}
	}
	// Mirrors have another label, so the usual query for a Service's slices leaves them out.
	for _, s := range c.ordered {
		if !c.Complete && c.networks[s.Namespace] != "" && len(s.slices) > 0 && !s.mirrored() {
			s.allSlices = false
		}
	}
}

// wants reports whether any VIP of a Service may be asked about.
func (c *comparison) wants(service string) bool {
	return c.target.Service == "" || c.target.Service == service
}

// report adds a finding, if it is asked about. A VIP without a row has one with no name.
func (c *comparison) report(dp *ovnnb.Datapath, v vip, f report.Finding) {
	resolved := &expect.VIP{VIP: v.VIP, LB: v.lb}
	if !c.target.Has(resolved) {
		return
	}
	f.Subject, f.Have = resolved.Subject(nil), endpoint.Strings(set(slices.Clone(v.Backends)))
	// The key lets it settle apart from the VIP's other layers, and from another Service's claim to it.
	f.Datapath, f.DatapathKey, f.Key = dp.Name, c.keys[dp], cmp.Or(v.lb.Service, "no Service")
	switch {
	case f.Kind == report.NoBackends:
	case f.Severity == report.Warning:
		f.Layer, f.Remedy, f.Transient = report.Northbound, report.UseOneTargetPort, true
	case c.kubeOVN:
		f.Layer, f.Remedy = report.Northbound, report.LookAtKubeOVN
	default:
		f.Layer, f.Remedy = report.Northbound, report.LookAtOVNKubernetes
	}
	c.findings = append(c.findings, f)
}

// withoutRow stands for a VIP that a Service asks for and no load balancer has.
func withoutRow(s *service, protocol string, addr netip.AddrPort) vip {
	return vip{ovnnb.VIP{Key: endpoint.Format(addr), Addr: addr}, &ovnnb.LoadBalancer{Service: s.key, Protocol: ovnnb.Protocol(protocol)}}
}

// judge compares a VIP that the Service asks for.
func (c *comparison) judge(dp *ovnnb.Datapath, s *service, v vip, b bounds) {
	message, releasesDiffer := b.judge(v.Backends)
	if sticky := v.lb.Affinity || len(v.lb.SelectionFields) > 0; sticky != s.Affinity && (message == "" || releasesDiffer) {
		message, releasesDiffer = "it has session affinity, and the Service does not", false
		if s.Affinity {
			message = "the Service has session affinity, and its row does not"
		}
	}
	if message == "" {
		return
	}
	f := report.Finding{Kind: report.ServiceDiffers, Message: message, Want: endpoint.Strings(b.want())}
	if releasesDiffer {
		f.Severity = report.Warning
	}
	c.report(dp, v, f)
}

func (c *comparison) notef(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(c.notes, note) {
		c.notes = append(c.notes, note)
	}
}

// noteGaps says what the objects were not enough for.
func (c *comparison) noteGaps() {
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

// whyNoVIP says why a Service rightly has none on this node, if it has none.
func (c *comparison) whyNoVIP(key string) string {
	switch s := c.services[key]; {
	case s == nil:
		return ""
	case s.OtherProxy:
		return "the Service belongs to another proxy"
	case len(s.addresses()) == 0:
		return "the Service has no cluster IP: it is headless, or an ExternalName"
	case c.networks[s.Namespace] != "" && !slices.ContainsFunc(c.datapaths, func(dp *datapath) bool { return dp.network == c.networks[s.Namespace] }):
		return "the Service is on a network that this node does not have"
	}
	return ""
}
