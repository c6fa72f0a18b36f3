package delivery

import (
	"cmp"
	"fmt"

	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/report"
	"github.com/ovnverify/ovnverify/internal/topology"
)

// A status is how a connection fares, from best to worst.
type status uint8

const (
	delivered    status = iota // as far as this node can tell
	noClient                   // no client could send to the VIP
	notFollowed                // it is balanced in a way that is not followed
	byDesign                   // policy stops it, or its reply takes another path
	unrouted                   // the backend has neither a port nor a route
	suspect                    // a warning
	inconclusive               // the evidence is cut, contradicts itself or cannot be interpreted
	broken                     // an error
)

// An outcome is what became of a connection.
type outcome struct {
	status status
	kind   report.Kind
	// cause is why, and symptom where it shows. Neither names the VIP or the
	// backend, so that all connections that it befalls share them.
	cause, symptom string
	layer          report.Layer
	remedy         report.Remedy
	// flow decided, and logicalFlow is what the bridge lacks.
	flow        *openflow.Flow
	logicalFlow string
	// unexplained is set if only logical flows can tell which layer is wrong.
	unexplained bool
	// foreign is set for an error whose flow ovn-controller did not install.
	foreign bool
	// where is the switch or router at fault, if the packet goes on from there.
	where *topology.Datapath
	// cutOff is the port whose packets no flow takes in, if that is the cause.
	cutOff *topology.Port
	// owner is the backend's port, if it has one.
	owner *topology.Port

	client *client
	// stopsClient is set if an ACL stops this client, and another may fare better.
	stopsClient bool
	// unshared is set if it must not stand for other connections; see sharing.go.
	unshared bool
	// request and reply are the hops, if the checker lists them.
	request, reply []report.Hop
}

func because(s status, format string, args ...any) outcome {
	return outcome{status: s, cause: fmt.Sprintf(format, args...)}
}

// bridgeFault is an error in what ovn-controller installed.
func bridgeFault(format string, args ...any) outcome {
	return because(broken, format, args...).fix(report.OpenFlow, report.RestartController)
}

// unexplained is an error whose layer is yet to be found.
func unexplained(format string, args ...any) outcome {
	o := because(broken, format, args...)
	o.unexplained = true
	return o
}

func (o outcome) as(kind report.Kind) outcome {
	o.kind = kind
	return o
}

func (o outcome) at(d *topology.Datapath) outcome {
	o.where = d
	return o
}

// doubted makes it a warning.
func (o outcome) doubted() outcome {
	o.status = suspect
	return o
}

// unproven withdraws a fault that a lack of evidence could explain.
func (o outcome) unproven(why string, remedy report.Remedy) outcome {
	o.cause, o.symptom = why, "as far as it goes, "+o.String()
	o.status = inconclusive
	o.unexplained, o.foreign = false, false
	return o.fix("", remedy)
}

func (o outcome) showing(format string, args ...any) outcome {
	o.symptom = fmt.Sprintf(format, args...)
	return o
}

func (o outcome) fix(layer report.Layer, remedy report.Remedy) outcome {
	o.layer, o.remedy = layer, remedy
	return o
}

// tracedTo puts a deeper cause behind o's.
func (o outcome) tracedTo(deeper outcome) outcome {
	o.cause, o.symptom = deeper.cause, o.String()
	return o.fix(deeper.layer, deeper.remedy).at(cmp.Or(deeper.where, o.where))
}

func (o *outcome) String() string {
	if o.cause == "" || o.symptom == "" {
		return o.cause + o.symptom
	}
	return o.cause + "; " + o.symptom
}
