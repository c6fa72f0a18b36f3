package report

import (
	"cmp"
	"fmt"
	"net/netip"
	"strings"

	"github.com/ovnverify/ovnverify/internal/endpoint"
	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/expect"
	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/ovn"
	"github.com/ovnverify/ovnverify/internal/plaintext"
)

// A Severity says how much a finding matters.
type Severity string

// The severities. Any Error makes the verdict Broken.
const (
	Error   Severity = "error"
	Warning Severity = "warning"
	Info    Severity = "info"
)

var severityOrder = map[Severity]int{Error: 0, Warning: 1, Info: 2}

// Compare puts the more severe first.
func (s Severity) Compare(other Severity) int { return severityOrder[s] - severityOrder[other] }

// A Layer is one link of the chain from intent to packets.
type Layer string

// The layers.
const (
	Northbound Layer = "northbound" // the load balancer's row
	Southbound Layer = "southbound" // the logical flow that ovn-northd made of it
	OpenFlow   Layer = "openflow"   // what ovn-controller installed
	Gateway    Layer = "gateway"    // the flows of a bridge between OVN and a physical network
	NodeSetUp  Layer = "node"       // the node's interfaces, tunnels and bridge mappings
)

// A Finding becomes a diff.Finding, which describes the fields that they share.
type Finding struct {
	Kind Kind
	// Severity may be left empty for the kind's usual one.
	Severity Severity
	Layer    Layer
	expect.Subject
	// Key tells apart findings with one Subject that must settle each by itself.
	Key string
	// Check is the name of the one that found it. The driver sets it.
	Check string

	Want, Have          []string
	Message, Cause      string
	Remedy              Remedy
	Flow, LogicalFlow   string
	Handling            ovn.Handling
	Stage, Owner, Fails string
	Differences         []string

	// Parts say what must stay the same while the finding settles: it has lasted
	// once any of them has. Without them, that is its Flow and what it Has.
	Parts []string
	// Transient marks a warning that a change in flight can cause, so that it
	// settles as errors do.
	Transient bool
	// Explained marks a southbound fault whose cause is known. Without it, a
	// northd that is seen to work is taken to have been merely late.
	Explained bool
	// StandsFor is set on a wrong row's error that hides the errors below it.
	// It has them all, itself first, as the checks gave them.
	StandsFor []Finding

	// Emptiness is set for NoBackends.
	Emptiness Emptiness

	// VIPs and Nodes are set in a cluster's report, where one finding speaks for all of them.
	VIPs, Nodes []string
}

// ID is what stays of f from one sample to the next.
func (f *Finding) ID() evidence.FindingID {
	return evidence.FindingID{
		Protocol: f.Protocol, VIP: f.VIP, Datapath: f.Datapath, DatapathKey: f.DatapathKey, Key: f.Key,
	}
}

// IsError reports whether f makes the verdict Broken.
func (f *Finding) IsError() bool { return f.Severity == Error }

// IsMismatch reports whether f could be a change in flight, and so must last before it counts.
func (f *Finding) IsMismatch() bool {
	if f.IsError() {
		return !f.Kind.Row().Immediate
	}
	return f.Transient
}

// Doubted returns f as something that could not be judged, with why before its message.
func (f Finding) Doubted(why string, remedy Remedy) Finding {
	f.Kind, f.Severity = Unverified, Warning
	f.Layer, f.Transient = "", false
	f.Message, f.Remedy = why+f.Message, remedy
	return f
}

// String describes f on one line.
func (f Finding) String() string {
	where := Name(f.Subject)
	if f.Datapath != "" {
		where = strings.TrimSpace(where + " on " + f.Datapath)
	}
	if where != "" {
		where += ": "
	}
	return plaintext.Line(fmt.Sprintf("%s%s: %s", where, f.Kind, f.Message))
}

// OwnerOf returns the name that people know a subject's load balancer by.
func OwnerOf(s expect.Subject) string {
	return cmp.Or(s.Service, s.OctaviaID, s.LoadBalancer, s.LoadBalancerUUID)
}

// Name gives a subject's owner and VIP, as in "demo/web tcp 10.96.0.1:80".
func Name(s expect.Subject) string {
	if _, err := netip.ParseAddr(s.VIP); err == nil {
		s.Protocol = "" // a VIP without a port takes every protocol
	}
	return plaintext.Line(strings.Join(strings.Fields(OwnerOf(s)+" "+s.Protocol+" "+s.VIP), " "))
}

// CompareSubjects orders by VIP, then by load balancer and datapath.
func CompareSubjects(a, b expect.Subject) int {
	if a.VIP != b.VIP {
		return cmp.Or(endpoint.Parse(a.VIP).Compare(endpoint.Parse(b.VIP)), cmp.Compare(a.VIP, b.VIP))
	}
	return cmp.Or(cmp.Compare(a.Protocol, b.Protocol),
		cmp.Compare(a.LoadBalancer, b.LoadBalancer), cmp.Compare(a.LoadBalancerUUID, b.LoadBalancerUUID),
		cmp.Compare(a.Datapath, b.Datapath), cmp.Compare(a.DatapathKey, b.DatapathKey))
}

// FlowText is for [Finding.Flow]. It returns "" for nil.
func FlowText(f *openflow.Flow) string {
	if f == nil {
		return ""
	}
	return f.String()
}
