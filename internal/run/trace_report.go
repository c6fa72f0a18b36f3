package run

import (
	"cmp"
	"context"
	"slices"

	"github.com/ovnverify/ovnverify/internal/endpoint"
	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/plaintext"
	"github.com/ovnverify/ovnverify/internal/ptr"
	"github.com/ovnverify/ovnverify/internal/report"
	"github.com/ovnverify/ovnverify/internal/settle"
	"github.com/ovnverify/ovnverify/internal/trace"
)

// A traceSample is all ways at one moment.
type traceSample struct {
	TraceQuery
	plan *trace.Plan
	ways []trace.Way
	// unread says why a node could not be read.
	unread map[string]error
	nodes  []tracedNode
}

// A tracedNode is what is kept of a node once its evidence is let go.
type tracedNode struct {
	name  string
	draft *report.Report
	// beside are its checks' findings about the target.
	beside []report.Finding
	// settling is what a capture of it says.
	settling evidence.Settling
}

func (s *traceSample) mayRead(name string) bool { return name != "" && s.unread[name] == nil }

// keep drafts the report of each node. That of one at fault has what its ovn-controller says.
func (s *traceSample) keep(ctx context.Context, stops []*stop, ways []trace.Way) {
	for _, at := range stops {
		n := tracedNode{name: at.judged.Name(), beside: s.plan.Beside(at.judged), settling: at.sample.Evidence.Settling}
		blamed := *at.sample
		blamed.Outcome = ptr.To(*blamed.Outcome)
		blamed.Findings = nil
		for _, w := range ways {
			if w.AtFault == n.name {
				blamed.Findings = append(blamed.Findings, w.Findings...)
			}
		}
		blamed.Notes = at.judged.NotesFor(blamed.Notes, ways)
		at.node.AskController(ctx, &blamed, true)
		n.draft = blamed.Draft(false)
		switch i := slices.IndexFunc(s.nodes, func(kept tracedNode) bool { return kept.name == n.name }); {
		case i < 0:
			s.nodes = append(s.nodes, n)
		case len(blamed.Findings) > 0:
			s.nodes[i] = n
		}
	}
}

// onNode tells a finding from the same on another node.
func onNode(f report.Finding, node string) report.Finding {
	f.Key = node + " " + f.Key
	return f
}

// mismatches returns the ways' findings. Those with one cause are one, with a part for each backend.
func (s *traceSample) mismatches() (findings []report.Finding) {
	for _, w := range s.ways {
		for _, f := range w.Findings {
			findings = merge(findings, onNode(f, w.AtFault))
		}
	}
	return findings
}

func merge(findings []report.Finding, f report.Finding) []report.Finding {
	i := slices.IndexFunc(findings, func(other report.Finding) bool { return other.ID() == f.ID() })
	if i < 0 {
		return append(findings, f)
	}
	findings[i].Parts = slices.Concat(findings[i].Parts, f.Parts)
	return findings
}

// conclude applies what further samples have shown, which is nil for saved evidence.
func (s *traceSample) conclude(settling *evidence.Settling) *report.Trace {
	t := &report.Trace{Client: s.Client, Target: s.Target}
	blamed := map[string][]report.Finding{}
	for _, w := range s.ways {
		for _, f := range w.Findings {
			if f = s.settled(f, w.AtFault, settling); !f.IsError() {
				w.Outcome, w.Reason = report.WayUnknown, f.Message
			}
			blamed[w.AtFault] = merge(blamed[w.AtFault], f)
		}
		if err := s.unread[w.WantsNode]; err != nil && w.Outcome == report.WayUnknown {
			w.Reason += "; " + Reason(err)
		}
		t.Ways = append(t.Ways, w.Way)
		t.Notes = appendNew(t.Notes, w.Notes...)
	}
	slices.SortStableFunc(t.Ways, func(a, b report.Way) int {
		return cmp.Or(endpoint.Parse(a.Target).Compare(endpoint.Parse(b.Target)), cmp.Compare(a.Protocol, b.Protocol),
			endpoint.Parse(a.Backend).Compare(endpoint.Parse(b.Backend)))
	})
	t.Conclude()
	for _, n := range s.nodes {
		r := n.draft
		r.Findings = blamed[n.name]
		var others []report.Finding
		for _, f := range n.beside {
			isCause := slices.ContainsFunc(r.Findings, func(cause report.Finding) bool {
				bothOfGateway := cause.Layer == report.Gateway && f.Layer == report.Gateway
				onAnotherDatapath := cause.Kind == f.Kind && cause.Anywhere() == f.Anywhere()
				return bothOfGateway || onAnotherDatapath || cause.ID() == f.ID()
			})
			switch {
			case isCause:
			case f.Kind == report.ConnectionStale && !f.IsError(): // a note would lack its cure
				r.Findings = append(r.Findings, f)
			case f.Kind == report.DaemonDown && len(blamed[n.name]) > 0:
				r.Findings = append(r.Findings, f)
			default:
				others = append(others, f)
			}
		}
		t.Notes = appendNew(t.Notes, alsoFound(n.name, others)...)
		r.Conclude()
		t.Nodes = append(t.Nodes, report.Member{Name: n.name, Report: r})
	}
	return t
}

// alsoFound words findings as notes. Those that differ only in their datapath are one.
func alsoFound(node string, findings []report.Finding) (notes []string) {
	anywhere := func(f report.Finding) string {
		f.Datapath = ""
		return f.String()
	}
	places := map[string][]string{}
	for _, f := range findings {
		places[anywhere(f)] = appendNew(places[anywhere(f)], f.Datapath)
	}
	for _, f := range findings {
		f.Datapath = plaintext.List(places[anywhere(f)], 3)
		notes = append(notes, "on "+node+", check also finds: "+f.String())
	}
	return notes
}

func (s *traceSample) settled(f report.Finding, node string, live *evidence.Settling) report.Finding {
	if live == nil {
		i := slices.IndexFunc(s.nodes, func(n tracedNode) bool { return n.name == node })
		return settle.Apply([]report.Finding{f}, s.nodes[i].settling)[0]
	}
	settled := settle.Apply([]report.Finding{onNode(f, node)}, *live)[0]
	settled.Key = f.Key
	return settled
}

func appendNew(list []string, texts ...string) []string {
	for _, text := range texts {
		if !slices.Contains(list, text) {
			list = append(list, text)
		}
	}
	return list
}
