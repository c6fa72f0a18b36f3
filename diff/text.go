package diff

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/ovnverify/ovnverify/internal/endpoint"
	"github.com/ovnverify/ovnverify/internal/layout"
	"github.com/ovnverify/ovnverify/internal/plaintext"
)

// TextOptions change how a report or an explanation is written.
type TextOptions struct {
	// Color uses a terminal's colours.
	Color bool
	// Verbose folds no list, and makes an explanation show every table.
	Verbose bool
}

// String returns the text report, without colour.
func (r *Report) String() string {
	var text strings.Builder
	_ = r.WriteText(&text, TextOptions{}) // a Builder takes every write
	return text.String()
}

// WriteText writes the report for a person: the verdict, then each cause with
// what it touches and what to do, the worst first. The wording may change from
// release to release; programs should read the fields or the JSON.
func (r *Report) WriteText(w io.Writer, options TextOptions) error {
	d := r.document(r.Findings)
	d.Sections = slices.Insert(d.Sections, 0, layout.Log("ovn-controller's log", r.Log))
	d.Sections = append(d.Sections, healthySection(r.Healthy), r.auditSection())
	return d.WriteText(w, layout.TextOptions{Color: options.Color, Verbose: options.Verbose})
}

// document lays out the report with some of its findings.
func (r *Report) document(findings []Finding) *layout.Document {
	name := cmp.Or(r.Host, r.Chassis)
	d := &layout.Document{
		Tone: layout.ToneOf(r.Verdict), Verdict: strings.ToUpper(string(r.Verdict)), Headline: strings.TrimPrefix(name+": "+r.headline(), ": "),
		Time: r.Time, Versions: layout.Versions(r.Versions.OVNVerify, r.Versions.OVN, r.Versions.OVS),
		Nodes: []layout.Node{{Name: name, Platform: r.Platform, Pod: r.Via}}, Notes: r.Notes, Audited: r.Audit != nil,
	}
	var information []layout.Finding
	d.Entries, information = layout.Entries(laidOut(findings), 0)
	// For one Service or VIP, that it has no backends is the answer.
	d.Sections = append(layout.Baseline(laidOut(r.Known), laidOut(r.Cleared)), layout.Information(information, r.narrowed || len(r.Healthy) > 0)...)
	return d
}

func (r *Report) headline() string {
	s := r.Summary
	vips := plaintext.Count(s.VIPs, "VIP")
	switch {
	case r.Verdict == OK && s.Known > 0:
		return fmt.Sprintf("nothing new, but %d of %s still broken", s.Known, vips)
	case r.Verdict == OK && len(r.Known) > 0:
		return "nothing new, but " + plaintext.Count(len(r.Known), "known error")
	case s.Broken > 0 && s.Known > 0:
		return fmt.Sprintf("%d of %s newly broken, and %d still broken", s.Broken, vips, s.Known)
	case r.Verdict == Broken && s.Broken > 0:
		return fmt.Sprintf("%d of %s broken", s.Broken, vips)
	case r.Audit != nil && (s.VIPs == 0 || r.Verdict == Broken):
		return r.auditHeadline()
	case slices.ContainsFunc(r.Findings, func(f Finding) bool { return f.Kind == DatapathMissing }):
		return "whole datapaths are missing"
	case r.Verdict == Broken:
		return plaintext.Count(r.errors(), "error") + ", beyond any one VIP"
	case r.Verdict == Unknown && len(r.Known) > 0:
		return "no new fault found, but not everything could be verified"
	case r.Verdict == Unknown && s.Unverified > 0:
		return fmt.Sprintf("no fault found, but %d of %s could not be verified", s.Unverified, vips)
	case r.Verdict == Unknown:
		return "no fault found, but not everything could be verified"
	}
	verified := fmt.Sprintf("%s verified on %s", vips, plaintext.Count(s.Datapaths, "datapath"))
	denied := map[Subject]bool{}
	for _, f := range r.Findings {
		if f.Kind == Denied {
			denied[f.vip()] = true
		}
	}
	if len(denied) > 0 {
		return fmt.Sprintf("%s, but an ACL stops connections to %s", verified, plaintext.Count(len(denied), "VIP"))
	}
	return verified
}

func (r *Report) errors() (count int) {
	for _, f := range r.Findings {
		if f.Severity == Error {
			count++
		}
	}
	return count
}

func laidOut(findings []Finding) []layout.Finding {
	all := make([]layout.Finding, len(findings))
	for i, f := range findings {
		all[i] = f.laidOut()
		l := &all[i]
		l.Tone, l.Kind, l.Layer = layout.ToneOf(f.Severity), string(f.Kind), string(f.Layer)
		l.Message, l.Cause, l.Remedy, l.Want, l.Have = f.Message, f.Cause, f.Remedy, f.Want, f.Have
		l.Flow, l.LogicalFlow = f.Flow, f.LogicalFlow
		l.Audited, l.FailsOpen, l.Differences = f.Stage != "", f.Fails == FailsOpen, f.Differences
	}
	return all
}

func (s Subject) laidOut() layout.Finding {
	f := layout.Finding{Owner: cmp.Or(s.Service, s.OctaviaID, s.LoadBalancer, s.LoadBalancerUUID), IsService: s.Service != "", Datapath: s.Datapath}
	if s.VIP != "" {
		f.VIPs = []string{Subject{Protocol: s.Protocol, VIP: s.VIP}.String()}
	}
	if endpoint.Parse(s.VIP).IsValid() {
		f.Address = s.VIP
	}
	return f
}

func healthySection(all []Healthy) layout.Section {
	s := layout.Section{Title: "Healthy"}
	for len(all) > 0 {
		first := all[0]
		line := layout.Line{Text: first.String(), Under: []layout.Line{{Text: "to", List: first.Backends}}}
		for len(all) > 0 && all[0].vip() == first.vip() && slices.Equal(all[0].Backends, first.Backends) {
			line.On, all = append(line.On, all[0].Datapath), all[1:]
		}
		s.Lines = append(s.Lines, line)
	}
	return s
}
