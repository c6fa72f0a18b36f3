package run

import (
	"context"

	"github.com/ovnverify/ovnverify/internal/check/connection"
	"github.com/ovnverify/ovnverify/internal/conntrack"
	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/evidence/part"
	"github.com/ovnverify/ovnverify/internal/topology"
)

// lacksConnections reports whether a live sample has none of them, though a check would take them.
func (n *Node) lacksConnections(e *evidence.Evidence) bool {
	canRead := n.Live != nil && e.Connections != nil && e.Southbound != nil
	return canRead && e.Connections.Scope == conntrack.None && !e.Connections.Required
}

// readPodsZone adds the connections of the config's Pod.
func (n *Node) readPodsZone(ctx context.Context, e *evidence.Evidence) {
	if !n.lacksConnections(e) {
		return
	}
	for _, d := range topology.New(e).Datapaths {
		for _, port := range d.Ports {
			if evidence.IsPortOf(port.Name, n.Pod) {
				n.readZone(ctx, e, port)
			}
		}
	}
}

// readZone adds a local port's connections. One zone costs ovs-vswitchd a small part of what all would.
func (n *Node) readZone(ctx context.Context, e *evidence.Evidence, client *topology.Port) {
	if zone, ok := connection.ZoneOf(e, client); ok {
		part.ReadZone(ctx, e, n.Live, zone)
	}
}
