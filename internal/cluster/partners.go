package cluster

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/ovnverify/ovnverify/internal/check/analysis"
	"github.com/ovnverify/ovnverify/internal/check/delivery"
	"github.com/ovnverify/ovnverify/internal/endpoint"
	"github.com/ovnverify/ovnverify/internal/expect"
	"github.com/ovnverify/ovnverify/internal/ovn"
	"github.com/ovnverify/ovnverify/internal/report"
	"github.com/ovnverify/ovnverify/internal/run"
)

// A node's own check ends where a packet enters a tunnel, so nothing has judged what it does with those that come
// out of one. Each node therefore has a partner, whose clients are followed into it while both samples are in
// memory. That costs no further read, and is linear in nodes. A trace decides on each connection that fails.

// partners pairs the nodes by their number. With an odd count, the last three are partners.
type partners struct {
	count int

	mu sync.Mutex
	// waiting has the samples of nodes whose partner is still being checked. That of a failed check is nil.
	waiting map[int]*analysis.Pass
	// suspects are by their client's node.
	suspects map[int][]delivery.Suspect
}

func newPartners(count int) *partners {
	return &partners{count: count, waiting: map[int]*analysis.Pass{}, suspects: map[int][]delivery.Suspect{}}
}

// add takes a node's last sample, which may be nil. Any goroutine may call it.
func (p *partners) add(node int, pass *analysis.Pass) {
	first, passes := p.complete(node, pass)
	if len(passes) < 2 {
		return
	}
	found := delivery.Across(passes)
	p.mu.Lock()
	defer p.mu.Unlock()
	for i, suspects := range found {
		p.suspects[first+i] = suspects
	}
}

// complete returns the first of a node's partners and all their samples, once none is missing.
func (p *partners) complete(node int, pass *analysis.Pass) (first int, passes []*analysis.Pass) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.waiting[node] = pass
	first = max(0, min(node/2, p.count/2-1)) * 2
	end := first + 2
	if p.count-end < 2 {
		end = p.count
	}
	for i := first; i < end; i++ {
		pass, isDone := p.waiting[i]
		if !isDone {
			return first, nil
		}
		passes = append(passes, pass)
	}
	maps.DeleteFunc(p.waiting, func(i int, _ *analysis.Pass) bool { return i >= first && i < end })
	return first, passes
}

// decideSuspects traces one connection for each cause, the errors first.
func (r *referee) decideSuspects(ctx context.Context, p *partners) {
	for _, severity := range []report.Severity{report.Error, report.Warning} {
		for _, node := range slices.Sorted(maps.Keys(p.suspects)) {
			byCause := map[string][]delivery.Suspect{}
			for _, s := range p.suspects[node] {
				if s.Severity == severity {
					byCause[s.Message] = append(byCause[s.Message], s)
				}
			}
			for _, cause := range slices.Sorted(maps.Keys(byCause)) {
				r.decideCause(ctx, r.members[node], byCause[cause])
			}
		}
	}
}

func (r *referee) decideCause(ctx context.Context, from *member, suspects []delivery.Suspect) {
	suspected := cmp.Or(r.byName[suspects[0].AtFault], from)
	if suspects = suspected.untold(from.untold(suspects)); len(suspects) == 0 {
		return
	}
	first := suspects[0]
	faults, doubt := r.trace(ctx, run.TraceQuery{
		Client: first.Client, Node: from.name, SeesPastACLs: true,
		Target: first.To.Addr.String(), Protocol: ovn.ProtocolName(first.To.Protocol), Backend: first.Backend,
	})
	if len(faults) == 0 && doubt == first.Message && first.Severity == report.Warning {
		// The packet goes astray again, and may yet arrive.
		first.Check = report.AcrossNodes
		faults = map[*member]report.Finding{suspected: first.Finding}
	}
	connection := func(s delivery.Suspect) string {
		return fmt.Sprintf("from %s on %s, backend %s: ", s.Client, from.name, endpoint.Format(s.Backend))
	}
	for atFault, traced := range faults {
		var findings []report.Finding
		for _, s := range atFault.untold(suspects) {
			f := traced
			f.Subject, f.Parts, f.Message = s.Subject, nil, connection(s)+traced.Message
			if f.Layer != report.OpenFlow {
				f.Severity = s.Severity
			}
			findings = append(findings, f)
		}
		atFault.addFindings(findings)
	}
	if len(faults) == 0 && doubt != "" && first.Severity == report.Error {
		from.addFindings([]report.Finding{{
			Kind: report.Unverified, Severity: report.Warning, Remedy: report.TraceBetweenNodes, Subject: first.Subject,
			Message: connection(first) + first.Message + "; whether that lasts is not known: " + doubt,
		}})
	}
}

// untold returns one suspect for each VIP of which a node's report has nothing as grave.
func (m *member) untold(suspects []delivery.Suspect) (rest []delivery.Suspect) {
	// A Service's rows differ between nodes, and tenants may share an address.
	vip := func(s expect.Subject) [3]string {
		return [3]string{s.Protocol, s.VIP, cmp.Or(s.Service, s.LoadBalancer)}
	}
	told := map[[3]string]report.Severity{}
	for _, f := range cmp.Or(m.report, &report.Report{}).Findings {
		key := vip(f.Subject)
		if f.Severity != report.Info && told[key] != report.Error {
			told[key] = f.Severity
		}
	}
	for _, s := range suspects {
		key := vip(s.Subject)
		if told[key] != report.Error && told[key] != s.Severity {
			rest, told[key] = append(rest, s), s.Severity
		}
	}
	return rest
}
