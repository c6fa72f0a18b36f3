package run

import (
	"context"
	"slices"

	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/netpol"
)

// WithPolicy returns a copy of e with what explains the packets that ACLs have stopped,
// or e itself if there is no more to be had. NetworkPolicies that cannot be read are a note.
func (n *Node) WithPolicy(
	ctx context.Context, e *evidence.Evidence, request evidence.PolicyRequest,
) (*evidence.Evidence, error) {
	return n.withPolicy(ctx, n.source(), e, request)
}

func (n *Node) withPolicy(
	ctx context.Context, source evidence.Source, e *evidence.Evidence, request evidence.PolicyRequest,
) (_ *evidence.Evidence, err error) {
	if request.Rows && !e.Collected.Has(evidence.Policy) {
		if e, err = source.WithPolicy(ctx, e); err != nil {
			return nil, err
		}
	}
	if len(request.Pods) == 0 || !n.listsPolicies(e) {
		return e, nil
	}
	fuller := *e
	cluster, err := n.Objects.Policies(ctx, request.Pods)
	if err != nil {
		fuller.Notes = append(slices.Clip(e.Notes), "the NetworkPolicies are not known: "+Reason(err))
	} else {
		addPolicies(&fuller, cluster)
	}
	return &fuller, ctx.Err()
}

// listsPolicies reports whether kubectl gave e's objects. Files and importers give all that they have at once.
func (n *Node) listsPolicies(e *evidence.Evidence) bool {
	return e.Kubernetes != nil && n.Objects != nil && n.Objects.Fetch == nil
}

// addAllPolicies is for a capture, which may be asked about any pod. One without
// them is still of use, and says what it lacks when that matters.
func (n *Node) addAllPolicies(ctx context.Context, e *evidence.Evidence) {
	if !n.listsPolicies(e) {
		return
	}
	if cluster, err := n.Objects.AllPolicies(ctx); err == nil {
		addPolicies(e, cluster)
	}
}

// addPolicies copies the objects, which other nodes share.
func addPolicies(e *evidence.Evidence, cluster *netpol.Cluster) {
	objects := *e.Kubernetes
	cluster.Add(netpol.Of(&objects))
	cluster.Normalize()
	*netpol.Of(&objects) = *cluster
	e.Kubernetes = &objects
}
