package layout

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/expect"
	"github.com/ovnverify/ovnverify/internal/plaintext"
	"github.com/ovnverify/ovnverify/internal/report"
)

// Report lays out one node's.
func Report(r *report.Report) *Document {
	d := document(r, r.Findings)
	d.Sections = append(d.Sections, healthySection(r.Healthy), auditSection(r))
	return d.rename(r.Hints.Names)
}

// document lays out the report with some of its findings.
func document(r *report.Report, findings []report.Finding) *Document {
	name := cmp.Or(r.Host, r.Chassis)
	d := &Document{
		Tone: ToneOf(r.Verdict), Verdict: strings.ToUpper(string(r.Verdict)),
		Time: r.Time, Versions: versions(r.Versions.OVNVerify, r.Versions.OVN, r.Versions.OVS),
		Nodes: []Node{nodeOf(name, r)}, Audited: r.Audit != nil, Narrowed: r.Judged.Narrowed,
	}
	d.Notes, d.Asides = splitNotes(r)
	if r.Judged.Ran("vip") {
		d.Connections = cmp.Or(connectionsText[r.Connections], "without connections") // saved evidence may have none
	}
	d.WithoutKubernetes = evidence.IsKubernetes(r.Platform) && r.Judged.Ran("vip") && !r.Judged.Ran("service")
	d.Headline = clauses(d.answer(r), daemonsDown(r.Findings))
	if name != "" {
		d.Headline = name + ": " + d.Headline
	}
	var information []report.Finding
	d.Entries, information = entriesOf(findings, 0)
	addAges(d.Entries, r.FlowUse)
	// For one Service or VIP, that it has no backends is the answer.
	askedFor := r.Judged.Narrowed || len(r.Healthy) > 0
	log := []Section{logSection("ovn-controller's log", r.Log)}
	d.addSections(r.Hints.WithoutFlows, askedFor, log, baselineSections(r.Known, r.Cleared), information)
	return d
}

func nodeOf(name string, r *report.Report) Node {
	return Node{Name: name, Platform: r.Platform, Access: r.Access, Hints: r.Hints, FailedUpdate: failedUpdate(r)}
}

// failedUpdate reports whether a log is all that shows of a fault. Without flows, only such lines are quoted.
func failedUpdate(r *report.Report) bool { return r.Hints.WithoutFlows && len(r.Log) > 0 }

func splitNotes(r *report.Report) (notes, asides []string) {
	for _, note := range r.Notes {
		if slices.Contains(r.Hints.Asides, note) {
			asides = append(asides, note)
		} else {
			notes = append(notes, note)
		}
	}
	return notes, asides
}

// clauses joins those that are not empty.
func clauses(all ...string) string {
	return strings.Join(slices.DeleteFunc(all, func(clause string) bool { return clause == "" }), "; ")
}

// answer is the first line, after the verdict and the node.
func (d *Document) answer(r *report.Report) string {
	withoutVIP := distinct(r.Findings, func(f report.Finding) []string {
		if !f.Emptiness.NoVIP {
			return nil
		}
		return vips(f)
	})
	empty := d.noteEmpty(r.Findings, r.Summary.NoBackends-len(withoutVIP) == r.Summary.VIPs)
	switch {
	case r.Verdict == report.Broken, len(r.Known) > 0:
		return headline(r)
	case r.Hints.WithoutFlows && r.Judged.Ran("vip"):
		var failed string
		if failedUpdate(r) {
			failed = "ovn-controller logged a failed update"
		}
		return clauses(failed, cmp.Or(empty, emptyOwners(r.Findings)), "the evidence has no flows to check")
	case r.Verdict == report.OK:
		return cmp.Or(empty, clauses(headline(r), emptyVIPs(r)))
	}
	return headline(r)
}

// noteEmpty sets Empty, and returns the answer that goes with it.
func (d *Document) noteEmpty(findings []report.Finding, allEmpty bool) string {
	answer := emptyAnswer(findings, allEmpty, d.WithoutKubernetes)
	if !d.Narrowed || answer == "" {
		return ""
	}
	d.Empty = &slices.Concat(ofKind(findings, report.NoVIP), ofKind(findings, report.NoBackends))[0]
	return answer
}

// daemonsDown ends a headline with what is wrong with the node itself, which comes before any one VIP.
func daemonsDown(findings []report.Finding) string {
	causes := distinct(findings, func(f report.Finding) []string {
		if f.Kind != report.DaemonDown && f.Kind != report.BridgeNotForwarding {
			return nil
		}
		brief := f.Cause
		if f.Nodes != nil {
			brief += " on " + plaintext.List(f.Nodes, 3)
		}
		return []string{brief}
	})
	return plaintext.List(causes, 3)
}

func headline(r *report.Report) string {
	s := r.Summary
	vips := plaintext.Count(s.VIPs, "VIP")
	switch {
	case r.Verdict == report.OK && s.Known > 0:
		return fmt.Sprintf("nothing new, but %d of %s still broken", s.Known, vips)
	case r.Verdict == report.OK && len(r.Known) > 0:
		return "nothing new, but " + plaintext.Count(len(r.Known), "known error")
	case s.Broken > 0 && s.Known > 0:
		return fmt.Sprintf("%d of %s newly broken, and %d still broken", s.Broken, vips, s.Known)
	case r.Verdict == report.Broken && s.Broken > 0:
		return fmt.Sprintf("%d of %s broken", s.Broken, vips)
	case r.Audit != nil && s.VIPs == 0, r.Audit != nil && r.Verdict == report.Broken:
		return auditHeadline(r)
	case slices.ContainsFunc(r.Findings, func(f report.Finding) bool { return f.Kind == report.DatapathMissing }):
		return "whole datapaths are missing"
	case r.Verdict == report.Broken:
		return plaintext.Count(countErrors(r), "node-wide error")
	case r.Verdict == report.Unknown && len(r.Known) > 0:
		return "no new fault found, but not everything could be verified"
	case r.Verdict == report.Unknown && s.Unverified > 0:
		return fmt.Sprintf("no fault found, but %d of %s could not be verified", s.Unverified, vips)
	case r.Verdict == report.Unknown:
		return "no fault found, but not everything could be verified"
	}
	verified := fmt.Sprintf("%s verified on %s", vips, plaintext.Count(s.Datapaths, "datapath"))
	verified += howFar(r)
	if followedNothing(r) {
		verified = fmt.Sprintf("%s installed on %s, but no connection could be followed from this node",
			vips, plaintext.Count(s.Datapaths, "datapath"))
	}
	denied := map[expect.Subject]bool{}
	for _, f := range r.Findings {
		if f.Kind == report.Denied {
			denied[f.Anywhere()] = true
		}
	}
	if len(denied) > 0 {
		return fmt.Sprintf("%s, but an ACL stops connections to %s", verified, plaintext.Count(len(denied), "VIP"))
	}
	return verified
}

// followedNothing reports whether no datapath had a client, as on a standby gateway.
func followedNothing(r *report.Report) bool {
	without := distinct(r.Judged.Gaps, func(gap report.Gap) []string {
		if gap.Check != "delivery" || gap.VIP != "" {
			return nil
		}
		return []string{gap.Datapath}
	})
	return r.Summary.VIPs > 0 && len(without) > 0 && len(without) >= r.Summary.Datapaths
}

// howFar says where the check of a node that is OK ended.
func howFar(r *report.Report) string {
	const delivery = "delivery"
	unfollowed := distinct(r.Judged.Gaps, func(gap report.Gap) []string {
		if gap.Check != delivery {
			return nil
		}
		return []string{gap.Datapath}
	})
	switch {
	case r.Summary.VIPs == 0:
		return ""
	case !r.Judged.Ran(delivery):
		return ", only up to the choice of a backend"
	case len(unfollowed) > 0:
		return ", but on " + plaintext.List(unfollowed, 2) + " some were followed only up to the choice of a backend"
	case slices.ContainsFunc(r.Judged.Gaps, func(gap report.Gap) bool { return gap.Check == report.GatewayCheck }):
		return ", but not through the gateway bridge"
	}
	return ", up to the edge of this node"
}

func countErrors(r *report.Report) (count int) {
	for _, f := range r.Findings {
		if f.Severity == report.Error {
			count++
		}
	}
	return count
}

func healthySection(all []report.Healthy) Section {
	s := Section{Title: "Healthy"}
	for len(all) > 0 {
		first := all[0]
		line := Line{Text: report.Name(first.Subject), Under: []Line{{Text: "to", List: first.Backends}}}
		for len(all) > 0 && all[0].Anywhere() == first.Anywhere() && slices.Equal(all[0].Backends, first.Backends) {
			line.On, all = append(line.On, all[0].Datapath), all[1:]
		}
		s.Lines = append(s.Lines, line)
	}
	return s
}

// auditHeadline is that of a report whose errors, if any, are the audit's.
func auditHeadline(r *report.Report) string {
	switch r.Verdict {
	case report.Broken:
		return "the bridge differs from the southbound database in " + plaintext.Count(countErrors(r), "place")
	case report.Unknown:
		return "no difference found, but not everything could be compared"
	}
	text := "no difference found"
	if len(r.Findings) > 0 {
		text += ", apart from warnings"
	}
	if r.Audit.WithoutInterfaces {
		text += "; without conf.db, ports were not compared with their interfaces"
	}
	return text
}

func auditSection(r *report.Report) Section {
	s := Section{Title: "Audit"}
	if r.Audit == nil || r.Audit.Flows == 0 {
		return s
	}
	s.Lines = []Line{{Text: r.Audit.String() + "; actions were checked only for drop or continue"}}
	return s
}
