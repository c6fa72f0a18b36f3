// Package cluster finds a cluster's nodes, checks each, holds them against each
// other, and sums them up.
package cluster

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/ovnverify/ovnverify/internal/check/analysis"
	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/evidence/exec"
	"github.com/ovnverify/ovnverify/internal/report"
	"github.com/ovnverify/ovnverify/internal/run"
	"github.com/ovnverify/ovnverify/kube"
)

// A Config is an ovnverify.ClusterConfig, which describes its fields, with the defaults filled in.
type Config struct {
	run.Config
	Nodes       map[string]exec.Func
	KeepReports bool
	Parallel    int
	Progress    func(done, total int)
}

// Check is ovnverify.CheckCluster.
func Check(ctx context.Context, config Config) (*report.Cluster, error) {
	config.Settling, config.All = nil, config.All && config.KeepReports
	members, err := config.members(ctx)
	if err != nil {
		return nil, err
	}
	var mu sync.Mutex
	var peers peers
	var links links
	partners := newPartners(len(members))
	var workers errgroup.Group
	workers.SetLimit(config.Parallel)
	done := 0
	for i, m := range members {
		workers.Go(func() error {
			sample, judged := m.check(ctx)
			partners.add(i, judged)
			peers.add(m, sample)
			summary := summarize(sample)
			if m.report != nil && !config.KeepReports && !config.Narrows() {
				isNoise := func(f report.Finding) bool { return !config.isWorthTelling(f, m.report) }
				m.report.Findings = slices.Clone(slices.DeleteFunc(m.report.Findings, isNoise)) // to free their memory
			}
			mu.Lock()
			defer mu.Unlock()
			links.add(i, summary)
			done++
			if config.Progress != nil && ctx.Err() == nil {
				config.Progress(done, len(members))
			}
			return ctx.Err()
		})
	}
	ended := workers.Wait()
	agreement := peers.compare(ctx, config)
	if ended == nil {
		config.decideAcross(ctx, &links, partners, members)
	}
	if !slices.ContainsFunc(members, func(m *member) bool { return m.report != nil }) {
		first := members[0]
		failure := fmt.Errorf("none of the %d nodes could be checked; %s: %w", len(members), first.name, first.err)
		return nil, cmp.Or(ended, failure)
	}
	result := config.sumUp(append(members, withoutEvidence(members)...))
	result.Agreement = agreement
	return result, cmp.Or(ended, ctx.Err())
}

// A member is one node of a cluster.
type member struct {
	name string
	// host is what its own evidence calls it.
	host string
	// node is nil if it cannot be reached. Without a report, err says why there is none.
	node   *run.Node
	report *report.Report
	err    error
	// listed are the cluster's Nodes, as its saved evidence has them.
	listed []kube.Node
}

// check returns the last sample, if it got one, and the last that was judged.
func (m *member) check(ctx context.Context) (last *evidence.Evidence, judged *analysis.Pass) {
	m.err = cmp.Or(m.err, ctx.Err())
	if m.err != nil {
		return nil, nil
	}
	m.node.Observe = func(e *evidence.Evidence) { last, judged = e, nil }
	m.node.Judged = func(s *run.Sample) { judged = s.Pass }
	m.report, m.err = m.node.Check(ctx) // if it was cut short, a note says so
	m.node.Observe, m.node.Judged = nil, nil
	if last != nil {
		m.host = strings.Clone(cmp.Or(last.Host(), last.Chassis))
	}
	if m.node.Saved != nil && last != nil && last.Kubernetes != nil {
		m.listed = last.Kubernetes.Nodes
	} else if m.node.Saved != nil && !m.node.Kubernetes.Skip {
		m.listed = m.node.Saved.ListedNodes(ctx)
	}
	return last, judged
}
