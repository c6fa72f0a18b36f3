package run

import (
	"context"

	"github.com/ovnverify/ovnverify/internal/check/connection"
	"github.com/ovnverify/ovnverify/internal/conntrack"
	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/evidence/part"
	"github.com/ovnverify/ovnverify/internal/expect"
	"github.com/ovnverify/ovnverify/internal/follow"
)

// readClientsZones adds the connections of a pod or a port to a live sample that has none.
// One zone costs ovs-vswitchd a small part of what all would.
func (n *Node) readClientsZones(ctx context.Context, e *evidence.Evidence, client string) {
	canRead := n.Live != nil && e.Connections != nil && e.Southbound != nil
	if client == "" || !canRead || e.Connections.Scope != conntrack.None || e.Connections.Required {
		return
	}
	for _, port := range follow.PortsOf(expect.New(e), client) {
		if zone, ok := connection.ZoneOf(e, port); ok {
			part.ReadZone(ctx, e, n.Live, zone)
		}
	}
}
