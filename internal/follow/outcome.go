package follow

import (
	"cmp"
	"fmt"
	"net/netip"

	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/report"
	"github.com/ovnverify/ovnverify/internal/topology"
)

// A Status is how a connection fares, from best to worst.
type Status uint8

// The statuses.
const (
	Delivered    Status = iota // as far as the nodes at hand can tell
	NotFollowed                // it is balanced in a way that is not followed
	Unseen                     // it goes on where the evidence does not show
	Denied                     // policy stops it
	NoBackends                 // its VIP rightly has none
	Unrouted                   // it is lost, since the destination has neither a port nor a route
	Doubtful                   // it goes astray, and may yet arrive
	Lost                       // it is lost, but that may be meant, or be another node's concern
	Inconclusive               // the evidence is cut, contradicts itself or cannot be interpreted
	Broken                     // it is lost by a fault
)

// An Outcome is what became of a connection.
type Outcome struct {
	Status Status
	// Kind says how far it got, unless it was delivered.
	Kind report.Kind
	// Cause is why, and Symptom where it shows. Neither names the VIP or the
	// backend, so that all connections that it befalls share them.
	Cause, Symptom string
	Layer          report.Layer
	Remedy         report.Remedy
	// Flow decided, and LogicalFlow is what the bridge lacks.
	Flow        *openflow.Flow
	LogicalFlow string
	// Port is the one whose flows, link, binding or port security is the cause, if any.
	Port *topology.Port
	// Owner is the backend's port, if it has one.
	Owner *topology.Port

	// Reached is the host's address and port, if a gateway bridge chose that as the backend.
	Reached netip.AddrPort

	// StopsOn is the node where a packet ends or leaves the evidence, on its Leg. AtFault has the cause.
	StopsOn, AtFault *Node
	Leg              report.Leg
	// Policies deny it, or would allow it but for a fault.
	Policies []report.Policy
	// Unmeant is set for a denial that is hardly meant: of every client, or of a handshake's last packet.
	Unmeant bool
	// Unbalanced is set if nothing on the client's way translated the VIP.
	Unbalanced bool
	// Foreign is set for an error whose flow ovn-controller did not install.
	Foreign bool

	// Unexplained is set if logical flows that were not read could tell more.
	Unexplained bool
	// WantsLogicalFlows is set if the rows that come with them could say what was assumed.
	WantsLogicalFlows bool
	// WantsPolicy is what was not read and could explain a denial.
	WantsPolicy evidence.PolicyRequest
	// WantsNode names the node that a packet went on to, if that is not at hand.
	WantsNode string

	// Request and Reply are the hops, and Assumed is what was taken on trust. They need [Options.Explains].
	Request, Reply []report.Hop
	Assumed        []string

	// wording, if set, says the cause for this one connection, and in more detail.
	wording string
	// where is the switch or router at fault, if the packet goes on from there.
	where *topology.Datapath
	// otherwise explains an unexplained fault if the bridge proves true to the logical flows.
	otherwise *Outcome
	// loops is set if routes send the packet round, which is a fault even if no port is known to have its address.
	loops bool
	// unshared is set if it rests on more than the lookups that a recording keeps.
	unshared bool
}

func because(s Status, format string, args ...any) Outcome {
	return Outcome{Status: s, Cause: fmt.Sprintf(format, args...)}
}

// bridgeFault is an error in what ovn-controller installed.
func bridgeFault(format string, args ...any) Outcome {
	return because(Broken, format, args...).fix(report.OpenFlow, report.RestartController)
}

// unexplained is an error whose layer is yet to be found.
func unexplained(format string, args ...any) Outcome {
	o := because(Broken, format, args...)
	o.Unexplained = true
	return o
}

// Fails reports whether o is more than policy or the end of the evidence: something to tell of.
func (o *Outcome) Fails() bool { return o.Status >= Doubtful }

func (o Outcome) as(kind report.Kind) Outcome {
	o.Kind = kind
	return o
}

func (o Outcome) at(d *topology.Datapath) Outcome {
	o.where = d
	return o
}

func (o Outcome) by(p *topology.Port) Outcome {
	o.Port = p
	return o
}

func (o Outcome) on(atFault *Node) Outcome {
	o.AtFault = atFault
	return o
}

func (o Outcome) with(s Status) Outcome {
	o.Status = s
	return o
}

func (o Outcome) orElse(other Outcome) Outcome {
	o.otherwise = &other
	return o
}

// unproven withdraws a fault that a lack of evidence could explain.
func (o Outcome) unproven(why string, remedy report.Remedy) Outcome {
	o.Cause, o.Symptom = why, "at face value, "+o.String()
	o.Status, o.wording = Inconclusive, ""
	o.Unexplained, o.Foreign = false, false
	return o.fix("", remedy)
}

func (o Outcome) showing(format string, args ...any) Outcome {
	o.Symptom = fmt.Sprintf(format, args...)
	return o
}

func (o Outcome) fix(layer report.Layer, remedy report.Remedy) Outcome {
	o.Layer, o.Remedy = layer, remedy
	return o
}

// tracedTo puts a deeper cause behind o's.
func (o Outcome) tracedTo(deeper Outcome) Outcome {
	o.Cause, o.Symptom = deeper.Cause, o.String()
	o.Status, o.Unexplained = deeper.Status, false
	o.wording = deeper.wording
	o.Port, o.AtFault = deeper.Port, cmp.Or(deeper.AtFault, o.AtFault)
	return o.fix(deeper.Layer, deeper.Remedy).at(cmp.Or(deeper.where, o.where))
}

func (o *Outcome) String() string {
	cause := cmp.Or(o.wording, o.Cause)
	if cause == "" || o.Symptom == "" {
		return cause + o.Symptom
	}
	return cause + "; " + o.Symptom
}

// Finding has what o says of a fault. The caller gives it a subject and a severity.
func (o *Outcome) Finding() report.Finding {
	return report.Finding{
		Kind: o.Kind, Layer: o.Layer, Remedy: o.Remedy, Cause: cmp.Or(o.Cause, o.Symptom), Message: o.String(),
		Flow: report.FlowText(o.Flow), LogicalFlow: o.LogicalFlow,
	}
}
