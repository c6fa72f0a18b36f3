package live

import (
	"context"

	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/evidence/localdb"
	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/ovsdb"
	"github.com/ovnverify/ovnverify/internal/ovsdb/tables"
)

// readDatapathRows selects the rows of the datapaths that southbound places on
// this node. It does not wait for the bridge, so that the two are read at
// nearly the same time.
func (l *Live) readDatapathRows(ctx context.Context, request evidence.Request, southbound *ovsdb.Snapshot, local localdb.DB) (*ovsdb.Snapshot, error) {
	node := evidence.Evidence{Southbound: southbound.Only(tables.Southbound()), Local: local, Chassis: l.Chassis, BridgeName: l.bridgeName(local), Bridge: openflow.NewBridge()}
	if err := node.Decode(l.Chassis != ""); err != nil {
		return nil, err
	}
	queries := tables.AuditDatapaths(southbound, node.Placement.Local(node.Chassis, node.Interfaces))
	if request.Needs.Has(evidence.LogicalFlows) {
		queries = tables.OutsideVIPStages(queries) // southbound has those
	}
	return l.selectAt(ctx, tables.SouthboundDB, l.address(tables.SouthboundDB), queries, false)
}

// readNorthbound selects the intent and the owners, as far as they are asked for, in one transaction.
func (l *Live) readNorthbound(ctx context.Context, e *evidence.Evidence, request evidence.Request, local func() (localdb.DB, error)) (err error) {
	owners := tables.AuditNorthbound(request.WithoutIntent)
	switch {
	case request.WithoutIntent:
		e.OwnerRows, err = l.read(ctx, tables.NorthboundDB, local, owners)
	case request.Needs.Has(evidence.Owners):
		e.OwnerRows, err = l.read(ctx, tables.NorthboundDB, local, append(request.Northbound(), owners...))
		if err == nil {
			e.Northbound = e.OwnerRows.Only(request.Northbound())
		}
	default:
		e.Northbound, err = l.read(ctx, tables.NorthboundDB, local, request.Northbound())
	}
	return err
}

// WithOwners returns a copy of a sample, with the northbound rows that name its logical flows.
func (l *Live) WithOwners(ctx context.Context, e *evidence.Evidence) (*evidence.Evidence, error) {
	rows, err := l.read(ctx, tables.NorthboundDB, func() (localdb.DB, error) { return e.Local, nil }, tables.AuditNorthbound(e.Northbound == nil))
	if err != nil {
		return nil, err
	}
	fuller := *e
	fuller.OwnerRows, fuller.Collected = rows, e.Collected|evidence.Owners
	return &fuller, nil
}

// withhold leaves the checks what a replay of e's capture will first give them.
// An audit and the capture find the logical flows among the DatapathRows.
func withhold(e *evidence.Evidence, request evidence.Request) {
	all := e.Southbound
	request.Needs &^= evidence.LogicalFlows
	e.Collected, e.Southbound, e.DatapathRows = request.Needs, all.Only(request.Southbound()), all.With(e.DatapathRows)
	e.Withheld = func(context.Context) (*ovsdb.Snapshot, error) { return all, nil }
}
