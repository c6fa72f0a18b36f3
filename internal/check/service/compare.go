package service

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"

	"github.com/ovnverify/ovnverify/internal/endpoint"
	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/expect"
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
	// turnedOff is set if Kube-OVN runs without load balancers.
	turnedOff bool
	// keys has the tunnel key of each local datapath.
	keys map[*ovnnb.Datapath]uint64
	// owners are the Services that have a row.
	owners   map[string]bool
	absences absences
	// networks has those of the namespaces that are not on the default one.
	networks map[string]string
	pods     map[string][]*kube.Pod // by namespace, once needed
	// laterOwners, once needed, are those whose rows changed after saved objects were listed.
	laterOwners map[string]bool

	findings []report.Finding
	notes    []string
	// omitted has the Services, or the addresses, that the evidence does not cover.
	omitted map[omission]map[string]bool
}

func newComparison(n *expect.Node, target expect.Target) *comparison {
	c := &comparison{
		cluster: newCluster(n.Kubernetes), node: n, target: target,
		keys: map[*ovnnb.Datapath]uint64{}, owners: make(map[string]bool, len(n.Intent.LoadBalancers)),
	}
	for _, dp := range n.Datapaths {
		c.keys[dp.Intent] = dp.Key
	}
	for _, lb := range n.Intent.LoadBalancers {
		if lb.Service != "" {
			c.owners[lb.Service] = true
		}
		c.kubeOVN = c.kubeOVN || expect.IsSharedRow(lb)
	}
	c.absences = c.cluster.absences(c.owners)
	if !c.kubeOVN {
		c.datapaths = findDatapaths(n.Intent, n.Chassis, hostname(n.Placement, n.Chassis), c.Nodes)
		c.findNetworks()
	}
	c.turnedOff = !c.kubeOVN && len(c.datapaths) == 0 && n.Platform() == evidence.KubeOVN
	return c
}

// compare fills in the findings and notes, or says why it cannot.
func (c *comparison) compare() (why string) {
	switch {
	case c.kubeOVN:
	case c.turnedOff:
		c.notef("%s", allTurnedOff)
	case len(c.datapaths) == 0:
		return "the northbound database has neither ovn-kubernetes' switch for this node nor Kube-OVN's load balancers"
	case c.ofAnotherCluster():
		return fmt.Sprintf("the cluster has neither the Node %s nor most of its Services, so it seems to be another; check the context", c.datapaths[0].node.Name)
	}
	c.compareRows()
	// Slices outlive their Service where the garbage collector lags. If the list looks whole
	// and the rows are demonstrably behind, that is likelier than a filter.
	isError := func(f report.Finding) bool { return f.Severity == "" && f.Kind != report.NoBackends }
	seemsFiltered := c.omitted[omission{ofServices, filtered}] != nil
	if seemsFiltered && c.absences.all.listed && slices.ContainsFunc(c.findings, isError) {
		c.onlySlices = nil
		c.absences = c.cluster.absences(c.owners)
		c.compareRows()
	}
	c.reportGaps()
	return ""
}

func (c *comparison) compareRows() {
	c.findings, c.omitted = nil, map[omission]map[string]bool{}
	if c.kubeOVN {
		c.compareKubeOVN()
	}
	for _, dp := range c.datapaths {
		c.compareDatapath(dp)
	}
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
	// A slice without endpoints gets no mirror.
	for _, s := range c.ordered {
		if !c.Complete && c.networks[s.Namespace] != "" && s.hasReadyEndpoint() && !s.mirrored() {
			s.sliceGap = cmp.Or(s.sliceGap, slicesLeftOut)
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
	f.Key = cmp.Or(v.lb.Service, "no Service")
	f.Datapath, f.DatapathKey = dp.Name, c.keys[dp]
	switch {
	case f.Kind == report.NoBackends:
	case f.Severity == report.Warning:
		f.Layer, f.Remedy = report.Northbound, report.UseOneTargetPort
		f.Transient = true
	case c.kubeOVN:
		f.Layer, f.Remedy = report.Northbound, report.LookAtKubeOVN
	default:
		f.Layer, f.Remedy = report.Northbound, report.LookAtOVNKubernetes
	}
	if why := c.ofTwoMoments(v.lb); why != "" && f.Kind != report.NoBackends {
		f = f.Doubted(why+"; at face value, ", report.SaveTogether)
	}
	c.findings = append(c.findings, f)
}

// withoutRow stands for a VIP that a Service asks for and no load balancer has.
func withoutRow(s *service, protocol string, addr netip.AddrPort) vip {
	return vip{ovnnb.VIP{Key: endpoint.Format(addr), Addr: addr}, &ovnnb.LoadBalancer{Service: s.key, Protocol: ovnnb.Protocol(protocol)}}
}

// judge compares a VIP that the Service asks for.
func (c *comparison) judge(dp *ovnnb.Datapath, s *service, v vip, b bounds) {
	if !s.allSlices() {
		c.omit(omission{ofBackends, s.sliceGap}, s.key, v)
	}
	heldTo, d := b.differ(v.Backends)
	message, releasesDiffer := heldTo.describe(d)
	parts := d.parts()
	sticky := v.lb.Affinity || len(v.lb.SelectionFields) > 0
	if backendsMayBeRight := message == "" || releasesDiffer; backendsMayBeRight && sticky != s.Affinity {
		parts = []string{"affinity"}
		message, releasesDiffer = "it has session affinity, and the Service does not", false
		if s.Affinity {
			message = "the Service has session affinity, and its row does not"
		}
	}
	if message == "" && !c.kubeOVN && len(v.Backends) == 0 {
		message, parts = s.whyItShouldReject(v.lb), []string{"reject"}
	}
	if message == "" {
		return
	}
	f := report.Finding{Kind: report.ServiceDiffers, Message: message, Want: endpoint.Strings(b.want())}
	// A row that stands still is wrong too, whatever the Service does meanwhile.
	f.Parts = append(parts, fmt.Sprint(v.Backends))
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

// whyNoVIP says why a Service rightly has none on this node, if it has none.
func (c *comparison) whyNoVIP(key string) string {
	switch s := c.services[key]; {
	case s == nil:
		return ""
	case c.turnedOff:
		return allTurnedOff
	case s.OtherProxy:
		return "the Service belongs to another proxy"
	case c.kubeOVN && vpcsTurnedOff(c.node.Intent, c.Objects)[c.cluster.owners(c.node.Intent.LoadBalancers).rowsVPC(s)]:
		return whereTurnedOff(c.node.Intent, c.Objects)
	case c.networks[s.Namespace] != "" && !slices.ContainsFunc(c.datapaths, func(dp *datapath) bool { return dp.network == c.networks[s.Namespace] }):
		return "the Service is on a network that this node does not have"
	}
	return ""
}
