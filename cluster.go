package ovnverify

import (
	"cmp"
	"context"

	"github.com/ovnverify/ovnverify/internal/cluster"
)

// A ClusterConfig says which nodes to check. The zero value checks those of
// the current kubectl context, for ovn-kubernetes, OpenShift or Kube-OVN.
type ClusterConfig struct {
	// Config applies to every node. Its addresses and TLS files are as the
	// pods see them; its Node, Pod, Chassis and Exec must not be set. With From, the
	// nodes are those in the evidence.
	Config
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
	result, err := cluster.Check(ctx, cluster.Config{
		Config: config.internal(), Nodes: internalExecs(config.Nodes), KeepReports: config.KeepReports,
		Parallel: cmp.Or(max(config.Parallel, 0), 8), Progress: config.Progress,
	})
	if result == nil {
		return nil, err
	}
	return publicCluster(result, config.KeepReports), err
}
