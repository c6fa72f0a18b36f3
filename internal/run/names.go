package run

import (
	"context"

	"github.com/ovnverify/ovnverify/internal/evidence"
)

// names returns [evidence.Evidence.Names] with the ports'. A cloud has many,
// so they are read only for a report that may speak of one, and only on OpenStack.
func (n *Node) names(ctx context.Context, e *evidence.Evidence) map[string]string {
	names := e.Names()
	if names == nil || e.OwnerRows != nil {
		return names
	}
	fuller, err := n.source().WithOwners(ctx, e)
	if err != nil {
		return names // the UUIDs say the same
	}
	return fuller.Names()
}
