package run

import (
	"context"

	"github.com/ovnverify/ovnverify/internal/evidence"
)

// withPortNames returns e with the names that Neutron gives its ports. A cloud has
// many, so they are read only where a report may speak of one, and only on OpenStack.
func (n *Node) withPortNames(ctx context.Context, e *evidence.Evidence) *evidence.Evidence {
	if e.OwnerRows != nil || e.Platform() != evidence.OpenStack {
		return e
	}
	fuller, err := n.source().WithOwners(ctx, e)
	if err != nil {
		return e // the UUIDs say the same
	}
	return fuller
}
