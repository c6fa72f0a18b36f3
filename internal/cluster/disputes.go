package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"github.com/ovnverify/ovnverify/internal/errs"
	"github.com/ovnverify/ovnverify/internal/expect"
	"github.com/ovnverify/ovnverify/internal/report"
	"github.com/ovnverify/ovnverify/internal/run"
)

// mostTraced bounds the connections whose nodes are read again. One speaks for all that fail alike.
const mostTraced = 64

// anyPort is dialled on a host, for a connection that only has to arrive.
const anyPort = 49151

// A referee decides disputes and suspects by following a connection between the two nodes.
type referee struct {
	Config
	links   *links
	members []*member
	// byName has each member under its own name, and under that of its chassis's host.
	byName map[string]*member
	// blamed has the nodes that are known to be wrong on a kind of topic.
	blamed map[blame]bool
	traced int
}

type blame struct {
	node *member
	kind topicKind
}

// decideAcross adds what no node shows by itself to the reports of the nodes at fault.
func (c Config) decideAcross(ctx context.Context, l *links, p *partners, members []*member) {
	r := &referee{Config: c, links: l, members: members, byName: map[string]*member{}, blamed: map[blame]bool{}}
	for _, m := range members {
		if m.node != nil {
			r.byName[m.name], r.byName[cmp.Or(m.host, m.name)] = m, m
		}
	}
	r.decideDisputes(ctx)
	r.decideSuspects(ctx, p)
}

func (r *referee) decideDisputes(ctx context.Context) {
	for _, d := range r.links.disputes() {
		if !r.Narrows() {
			r.decide(ctx, d)
			continue
		}
		// One Service may need some of these links and not others.
		for _, believer := range d.believers {
			d.believers = []int{believer}
			r.decide(ctx, d)
		}
	}
}

func (r *referee) decide(ctx context.Context, d dispute) {
	owner := r.members[d.owner]
	believers := slices.DeleteFunc(slices.Clone(d.believers), func(i int) bool { return r.isBlamed(r.members[i], d) })
	if len(believers) == 0 || r.isBlamed(owner, d) {
		return
	}
	believer := r.members[believers[0]]
	faults, doubt := r.follow(ctx, d, believers[0])
	for atFault, f := range faults {
		r.report(atFault, d, f)
	}
	if f, wrong := faults[believer]; wrong {
		f.Message = "as on " + believer.name + ": " + f.Message
		for _, i := range believers[1:] {
			r.report(r.members[i], d, f)
		}
	}
	if len(faults) == 0 && doubt != "" {
		r.report(believer, d, report.Finding{
			Kind: report.Unverified, Severity: report.Warning, Remedy: report.TraceBetweenNodes,
			Message: d.describe(owner.name, believer.name) + "; whether that stops packets is not known: " + doubt,
		})
	}
}

func (r *referee) isBlamed(m *member, d dispute) bool { return r.blamed[blame{m, d.kind}] }

// report passes over a cause that the node's own check has found.
func (r *referee) report(m *member, d dispute, f report.Finding) {
	r.blamed[blame{m, d.kind}] = true
	sameCause := func(other report.Finding) bool { return other.IsError() && other.Cause == f.Cause }
	if m.report == nil || f.Cause == "" || !slices.ContainsFunc(m.report.Findings, sameCause) {
		m.addFindings([]report.Finding{f})
	}
}

// follow traces a connection each way. Without a fault, doubt says why one could not be ruled out.
func (r *referee) follow(
	ctx context.Context, d dispute, believer int,
) (faults map[*member]report.Finding, doubt string) {
	nodes := [2]*member{r.members[believer], r.members[d.owner]}
	ends := [2]end{r.links.ends[believer][d.end.segment], d.end}
	for from := 0; from < len(nodes) && len(faults) == 0; from++ {
		to := 1 - from
		target := cmp.Or(r.VIP, r.Service, r.Named, netip.AddrPortFrom(ends[to].addr, anyPort).String())
		var why string
		faults, why = r.trace(ctx, run.TraceQuery{Client: ends[from].port, Target: target, Node: nodes[from].name})
		for m, f := range faults {
			faults[m] = r.between(f, nodes[from], nodes[to])
		}
		doubt = cmp.Or(why, doubt)
	}
	return faults, doubt
}

// trace returns an error for each node at fault. Without any, doubt says why one could not be ruled out.
func (r *referee) trace(ctx context.Context, q run.TraceQuery) (faults map[*member]report.Finding, doubt string) {
	if r.traced++; r.traced > mostTraced {
		return nil, fmt.Sprintf("only %d such connections are traced", mostTraced)
	}
	t, err := r.tracer().Trace(ctx, q)
	if r.Narrows() && errors.Is(err, errs.ErrNoMatch) {
		return nil, "" // that node does not serve what was asked about
	} else if t == nil {
		return nil, run.Reason(err)
	}
	if t.Outcome == report.WayUnknown {
		doubt = t.Ways[slices.IndexFunc(t.Ways, func(w report.Way) bool { return w.Outcome == t.Outcome })].Reason
	}
	faults = map[*member]report.Finding{}
	for _, n := range t.Nodes {
		i := slices.IndexFunc(n.Findings, func(f report.Finding) bool { return f.IsError() })
		if m := r.byName[n.Name]; m != nil && i >= 0 {
			f := n.Findings[i]
			f.Check = report.AcrossNodes
			faults[m] = f
		}
	}
	return faults, doubt
}

// between makes a trace's finding one about two nodes, unless the question was about a Service.
func (r *referee) between(f report.Finding, from, to *member) report.Finding {
	if !r.Narrows() {
		f.Subject, f.Parts = expect.Subject{}, nil
		f.Message = fmt.Sprintf("connections from %s to %s fail: %s", from.name, to.name, f.Message)
	}
	return f
}

// tracer is new for each trace, so that no node's evidence is kept.
func (r *referee) tracer() *run.Tracer {
	nodes := make(map[string]*run.Node, len(r.byName))
	for name, m := range r.byName {
		nodes[name] = m.node
	}
	return run.TracerAmong(r.Config.Config, nodes)
}
