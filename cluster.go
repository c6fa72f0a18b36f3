package ovnverify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/internal/evidence/kubectl"
	"github.com/ovnverify/ovnverify/internal/evidence/live"
	"github.com/ovnverify/ovnverify/internal/evidence/saved"
)

// A ClusterConfig says which nodes to check. The zero value checks those of
// the current kubectl context, for ovn-kubernetes, OpenShift or Kube-OVN.
type ClusterConfig struct {
	// Config applies to every node. Its addresses and TLS files are as the
	// pods see them; its Chassis and Exec must not be set. With From, the
	// nodes are those in the evidence.
	Config
	// Kubectl is the program to run. The default is kubectl, or else oc.
	Kubectl string
	// Context, Namespace, Selector and Container say where the node pods are.
	Context, Namespace, Selector, Container string
	// Parallel is how many nodes are read at once, and so bounds memory. Zero means 8.
	Parallel int
	// Progress, if set, is called as each node ends, by one goroutine at a time.
	Progress func(done, total int)
}

// A member is one node of a cluster.
type member struct {
	name  string
	check func(context.Context) (*diff.Report, error)
}

// CheckCluster checks every node in parallel. A node that cannot be checked
// holds up no other, and is listed with the reason; only if none can is that
// an error. If ctx ends after any was checked, the report comes beside the
// context's error, and lists the others as not checked.
func CheckCluster(ctx context.Context, config ClusterConfig) (*ClusterReport, error) {
	members, err := config.members(ctx)
	if err != nil {
		return nil, err
	}
	var mu sync.Mutex
	var failure error
	tally, done := newTally(config.Service != "" || config.VIP != ""), 0
	var workers errgroup.Group
	workers.SetLimit(cmp.Or(max(config.Parallel, 0), 8))
	for _, m := range members {
		workers.Go(func() error {
			var report *diff.Report
			err := ctx.Err()
			if err == nil {
				report, err = m.check(ctx)
			}
			mu.Lock()
			defer mu.Unlock()
			if report != nil {
				tally.add(m.name, config.Baseline.apply(report, m.name)) // if it was cut short, a note says so
			} else {
				tally.addUnchecked(m.name, err)
			}
			if err != nil && (failure == nil || m.name == members[0].name) {
				failure = fmt.Errorf("%s: %w", m.name, err)
			}
			done++
			if config.Progress != nil && ctx.Err() == nil {
				config.Progress(done, len(members))
			}
			return ctx.Err()
		})
	}
	ended := workers.Wait()
	if tally.checked == 0 {
		return nil, cmp.Or(ended, fmt.Errorf("none of the %d nodes could be checked; %w", len(members), failure))
	}
	return tally.report(), ended
}

func (c ClusterConfig) members(ctx context.Context) (members []member, err error) {
	k := &c.Kubernetes
	k.Kubectl, k.Context, k.Namespace = cmp.Or(c.Kubectl, k.Kubectl), cmp.Or(c.Context, k.Context), cmp.Or(c.Namespace, k.Namespace)
	k.Selector, k.Container = cmp.Or(c.Selector, k.Selector), cmp.Or(c.Container, k.Container)
	switch err := c.validate(); {
	case err != nil:
		return nil, err
	case c.Chassis != "" || c.Exec != nil:
		return nil, errors.New("a cluster's nodes are found, not named: leave out the chassis and the command prefix")
	}
	c.Settling, c.All = nil, false
	if len(c.From) > 0 {
		evidence, err := saved.Open(ctx, c.From)
		if err != nil {
			return nil, err
		}
		nodes, err := evidence.Nodes(ctx)
		for _, saved := range nodes {
			members = append(members, member{cmp.Or(saved.Name(), "unnamed"), (&node{Config: c.Config, saved: saved}).check})
		}
		for _, file := range evidence.LostNodes() {
			members = append(members, member{file.Name, func(context.Context) (*diff.Report, error) { return nil, file.Err }})
		}
		return members, err
	}

	pods, err := kubectl.Pods(ctx, c.kubectl())
	shared := &live.Shared{}
	for _, pod := range pods {
		members = append(members, member{pod.Node, func(ctx context.Context) (*diff.Report, error) {
			if pod.Problem != "" {
				return nil, errors.New(pod.Problem)
			}
			config := c.Config
			config.Exec = pod.Run
			n, err := open(ctx, config)
			if err != nil {
				return nil, err
			}
			n.live.Shared = shared
			return n.check(ctx)
		}})
	}
	return members, err
}
