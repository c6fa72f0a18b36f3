// Package report has what the checks found, as values: findings, their kinds
// and remedies, what was judged, and the verdict that follows from those.
// Package diff has the public view of them, and package layout words them.
package report

import (
	"fmt"
	"time"

	"github.com/ovnverify/ovnverify/internal/conntrack"
	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/expect"
	"github.com/ovnverify/ovnverify/internal/plaintext"
)

// A Verdict is the answer for a node.
type Verdict string

// The verdicts.
const (
	OK      Verdict = "ok"
	Broken  Verdict = "broken"
	Unknown Verdict = "unknown"
)

// A Report becomes a diff.Report, which describes the fields that they share.
// After any change to its findings, call [Report.Conclude].
type Report struct {
	Verdict       Verdict
	Chassis, Host string
	Time          time.Time
	Versions      Versions
	Platform      string
	Access        evidence.Access
	Summary       Summary
	Audit         *Audit
	Judged        Judged
	Connections   conntrack.Scope

	Findings, Known, Cleared []Finding
	Healthy                  []Healthy
	Log, Notes               []string

	FlowUse []FlowUse

	Controller Controller
	Hints      Hints
}

// Versions are those of the programs behind a report.
type Versions struct{ OVNVerify, OVN, OVS string }

// A Summary becomes a diff.Summary.
type Summary struct{ VIPs, Broken, Unverified, NoBackends, Known, Datapaths int }

// Healthy is a VIP that a datapath balances as it should.
type Healthy struct {
	expect.Subject
	Backends []string
}

// An Audit becomes a diff.AuditSummary.
type Audit struct {
	Flows, FlowsNotCompared               int
	LogicalFlows, LogicalFlowsNotCompared int
	Ports, PortsNotCompared               int
	WithoutInterfaces                     bool
}

// String says both what was compared and what was not.
func (a Audit) String() string {
	return fmt.Sprintf("compared %d of %s, %d of %s and %d of %s",
		a.Flows-a.FlowsNotCompared, plaintext.Count(a.Flows, "flow"),
		a.LogicalFlows-a.LogicalFlowsNotCompared, plaintext.Count(a.LogicalFlows, "logical flow"),
		a.Ports-a.PortsNotCompared, plaintext.Count(a.Ports, "port"))
}
