package trace

import (
	"slices"

	"github.com/ovnverify/ovnverify/internal/check/connection"
	"github.com/ovnverify/ovnverify/internal/report"
)

// withConnections adds what conntrack does to the client, which no flow shows. A full zone stops the ways
// to a VIP, since balancing takes an entry. A connection that is stuck is a way beside those of new ones.
func (t *tracer) withConnections(ways []Way, withStuck bool) []Way {
	start := t.nodes[0]
	if start.Pass.Connections == nil {
		return ways
	}
	client := start.Pass.Topology().Ports[t.source.port]
	for _, f := range start.Report(false).Findings {
		if !f.IsError() || !connection.Concerns(start.Pass.Evidence, &f, client) {
			continue
		}
		for _, to := range t.destinations {
			broken := Way{Findings: []report.Finding{f}, AtFault: start.Name(), Way: report.Way{
				Outcome: report.WayBroken, Reason: f.Message, Node: start.Name(), Leg: report.Request,
				Target: to.String(),
			}}
			switch {
			case f.Kind == report.ConntrackFull && to.isVIP:
				stopWorking(ways, broken)
			case withStuck && to.isAbout(&f):
				broken.Protocol = f.Protocol
				if len(f.Have) > 0 {
					broken.Backend = f.Have[0]
				}
				ways = append(ways, broken)
			}
		}
	}
	return ways
}

// stopWorking breaks the ways to the same target that would deliver.
func stopWorking(ways []Way, broken Way) {
	for i, w := range ways {
		if w.Target == broken.Target && w.Outcome == report.WayDelivered {
			broken.Protocol, broken.Backend = w.Protocol, w.Backend
			broken.Pod = w.Pod
			ways[i] = broken
			ways[i].Findings = slices.Clone(broken.Findings)
		}
	}
}
