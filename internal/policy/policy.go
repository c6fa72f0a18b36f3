// Package policy says why ACLs stopped a packet: which policy denies it, or
// which layer fails to let through what the policies allow.
//
// The bridge's verdict is held against the northbound ACLs, evaluated for the
// same packet. If they allow it, the southbound rows tell which daemon is
// behind. If they deny it for want of a NetworkPolicy's allow, Kubernetes'
// objects tell whether that is right.
package policy

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/report"
	"github.com/ovnverify/ovnverify/internal/topology"
)

// A Stop is a packet that ended in an ACL stage.
type Stop struct {
	Leg *openflow.Leg
	// Ends are the ports of the client and of the backend, where the caller knows
	// them. They may be nil, or of another node's network. They tell which pods these are.
	Ends []*topology.Port
}

// An Outcome says whether a stop is meant.
type Outcome uint8

// The outcomes.
const (
	Unknown Outcome = iota // the evidence is cut, or contradicts itself
	Denied                 // policy means it
	Broken                 // policy allows the packet
)

// An Answer explains a stop.
type Answer struct {
	Outcome Outcome
	// Reason is a sentence without its full stop. That of a denial describes the packet, and says what
	// could not be ruled out. That of a fault does neither, so that the connections that it befalls share it.
	Reason string
	// Policies are the one that denies, those that isolate the pod, or the one whose allow is not in effect.
	Policies []report.Policy
	// Flow is the last that the packet matched among the ACLs', or nil.
	Flow *openflow.Flow

	// Layer is set if the outcome is Broken, and Remedy unless it is Denied.
	Layer  report.Layer
	Remedy report.Remedy
	// LogicalFlow is the one that the bridge lacks, or that should be gone.
	LogicalFlow string

	// Wants is evidence that was not read, and could change the answer.
	Wants evidence.PolicyRequest
}

// A Judge answers for one sample of one node. It indexes the rows when they
// are first needed. Goroutines may share it.
type Judge struct {
	network  *topology.Network
	evidence *evidence.Evidence

	mu sync.Mutex
	// rows is nil without the policy's rows.
	rows     func() *rows
	pods     func() *pods
	coverage func() evidence.Coverage
}

// NewJudge takes a network that was built from e.
func NewJudge(network *topology.Network, e *evidence.Evidence) *Judge {
	return &Judge{
		network: network, evidence: e,
		rows:     sync.OnceValue(func() *rows { return newRows(network, e) }),
		pods:     sync.OnceValue(func() *pods { return newPods(network, e.Kubernetes) }),
		coverage: sync.OnceValue(e.Coverage),
	}
}

// Explain is for a stop of which [Judge.IsVerdict] holds. It takes any other for Unknown.
func (j *Judge) Explain(stop Stop) Answer {
	if !j.IsVerdict(stop.Leg) {
		return Answer{Reason: "no ACL decided what became of the packet", Remedy: report.TraceByHand}
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	v := j.lastVisit(stop.Leg)
	v.ends = stop.Ends
	answer := j.explain(v, stop.Leg.End.Flow)
	answer.Flow = v.flow
	return answer
}

func (j *Judge) explain(v *visit, end *openflow.Flow) Answer {
	rows := j.rows()
	if rows == nil {
		answer := deniedByUnknownACL(v)
		if !j.evidence.Collected.Has(evidence.Policy) {
			answer.Wants = evidence.PolicyRequest{Rows: true, Pods: j.pods().wanted(v)}
		}
		return answer
	}
	taken := rows.ruleOf(v)
	if !rows.evaluable {
		if taken == nil {
			return deniedByUnknownACL(v)
		}
		answer := j.denial(v, decision{deciding: taken})
		answer.Reason += notRuledOut("a fault", "the capture is too old to hold the ACLs' sets")
		return answer
	}
	intended := rows.decide(v, rows.north, taken)
	if !intended.denies() {
		return j.fault(v, intended, end)
	}
	answer := j.denial(v, intended)
	if intended.unsure != nil {
		answer.Reason += notRuledOut("a fault",
			fmt.Sprintf("whether %s allows the packet cannot be told", intended.unsure))
	}
	return j.againstKubernetes(v, intended, answer)
}

func deniedByUnknownACL(v *visit) Answer {
	what := fmt.Sprintf("a %s ACL of priority %d", v.direction(), int(v.flow.Priority)-priorityOffset)
	if v.flow.Priority < priorityOffset {
		what = defaultDrop
	}
	return Answer{Outcome: Denied, Reason: fmt.Sprintf("%s denies %s on %s", what, v, v.datapath) +
		notRuledOut("a fault", "the evidence lacks the ACL")}
}

func notRuledOut(what, why string) string { return "; " + what + " was not ruled out, since " + why }

// Unenforced says which policy denies a connection's first packet that ACL stages let
// pass. It returns "" if none does, and without the rows of [evidence.Policy].
func (j *Judge) Unenforced(leg *openflow.Leg) string {
	rows := j.rows()
	if rows == nil || !rows.evaluable {
		return ""
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	visits := j.visits(leg)
	if j.IsVerdict(leg) {
		visits = visits[:len(visits)-1]
	}
	for _, v := range visits {
		if v.flow == nil || v.flow.Priority > highestPriority {
			continue
		}
		if d := rows.decide(v, rows.north, nil); d.denies() && !d.tied && d.unsure == nil {
			return "the bridge lets the packet pass, though " + j.denial(v, d).Reason
		}
	}
	return ""
}

// names lists some policies, and says their kind once if they share it.
func names(policies []report.Policy) string {
	var all []string
	for i, p := range policies {
		if i > 0 && p.Kind == policies[i-1].Kind {
			all = append(all, p.Name)
		} else {
			all = append(all, p.String())
		}
	}
	return list(all)
}

func distinct(policies []report.Policy) []report.Policy {
	slices.SortFunc(policies, func(a, b report.Policy) int { return strings.Compare(a.String(), b.String()) })
	return slices.Compact(policies)
}
