package ovnverify

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/kube"
)

// A ClusterConfig says which nodes to check. The zero value checks those of
// the current kubectl context, for ovn-kubernetes, OpenShift or Kube-OVN.
type ClusterConfig struct {
	// Config applies to every node. Its addresses and TLS files are as the
	// pods see them; its Node, Pod, Chassis and Exec must not be set. With From, the
	// nodes are those in the evidence.
	Config
	// Kubectl, Context, Namespace, Selector and Container override those of Config.Kubernetes.
	Kubectl                                 string
	Context, Namespace, Selector, Container string
	// Nodes, if set, has the way into each node, by its name, and kubectl is not
	// needed. Set Kubernetes.Objects too, to compare them with the Services.
	Nodes map[string]ExecFunc
	// KeepReports sets each [NodeResult.Report]. Memory then grows with all nodes' findings.
	KeepReports bool
	// Parallel is how many nodes are read at once, and so bounds memory. Zero means 8.
	Parallel int
	// Progress, if set, is called as each node ends, by one goroutine at a time.
	Progress func(done, total int)
}

// CheckCluster checks every node in parallel, and compares the nodes with each
// other on the Services that Kubernetes' objects do not cover. A node that cannot be checked
// holds up no other, and is listed with the reason; only if none can is that
// an error. If ctx ends after any was checked, the report comes beside the
// context's error, and lists the others as not checked.
func CheckCluster(ctx context.Context, config ClusterConfig) (*ClusterReport, error) {
	config.Settling, config.All = nil, config.All && config.KeepReports
	members, err := config.members(ctx)
	if err != nil {
		return nil, err
	}
	var mu sync.Mutex
	var peers peers
	var workers errgroup.Group
	workers.SetLimit(config.parallel())
	done := 0
	for _, m := range members {
		workers.Go(func() error {
			sample := m.check(ctx)
			peers.add(m, sample)
			if m.report != nil && !config.KeepReports && !config.narrowed() {
				m.report.Findings = slices.Clone(slices.DeleteFunc(m.report.Findings, func(f diff.Finding) bool { return f.Severity == diff.Info }))
			}
			mu.Lock()
			defer mu.Unlock()
			done++
			if config.Progress != nil && ctx.Err() == nil {
				config.Progress(done, len(members))
			}
			return ctx.Err()
		})
	}
	ended := workers.Wait()
	agreement := peers.compare(ctx, config)
	if !slices.ContainsFunc(members, func(m *member) bool { return m.report != nil }) {
		return nil, cmp.Or(ended, fmt.Errorf("none of the %d nodes could be checked; %s: %w", len(members), members[0].name, members[0].err))
	}
	report := config.sumUp(append(members, withoutEvidence(members)...))
	report.Agreement = agreement
	return report, cmp.Or(ended, ctx.Err())
}

func (c ClusterConfig) parallel() int { return cmp.Or(max(c.Parallel, 0), 8) }

func (c ClusterConfig) narrowed() bool { return c.Service != "" || c.VIP != "" }

// A member is one node of a cluster.
type member struct {
	name string
	// node is nil if it cannot be reached. Without a report, err says why there is none.
	node   *node
	report *diff.Report
	err    error
	// listed are the cluster's Nodes, as its saved evidence has them.
	listed []kube.Node
}

// check returns the last sample, if it got one.
func (m *member) check(ctx context.Context) (last *evidence.Evidence) {
	m.err = cmp.Or(m.err, ctx.Err())
	if m.err != nil {
		return nil
	}
	m.node.observe = func(e *evidence.Evidence) { last = e }
	m.report, m.err = m.node.check(ctx) // if it was cut short, a note says so
	m.node.observe = nil
	if m.node.saved != nil && last != nil && last.Kubernetes != nil {
		m.listed = last.Kubernetes.Nodes
	} else if m.node.saved != nil && !m.node.Kubernetes.Skip {
		m.listed = m.node.saved.ListedNodes(ctx)
	}
	return last
}

func (c ClusterConfig) sumUp(members []*member) *ClusterReport {
	tally := newTally(c.narrowed())
	for _, m := range members {
		if m.report == nil {
			tally.addUnchecked(m.name, m.err)
			continue
		}
		report := c.Baseline.apply(m.report, m.name)
		report.Summary.NoBackends = m.report.Summary.NoBackends // their findings may have been dropped
		tally.add(m.name, report)
		if c.KeepReports {
			tally.nodes[len(tally.nodes)-1].Report = report
		}
	}
	return tally.report()
}
