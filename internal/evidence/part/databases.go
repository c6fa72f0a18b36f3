package part

import (
	"context"
	"io"

	"golang.org/x/sync/errgroup"

	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/evidence/localdb"
	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/ovsdb"
	"github.com/ovnverify/ovnverify/internal/ovsdb/tables"
)

func readLocal(ctx context.Context, s *Sample, node Node) error {
	rows, err := node.Select(ctx, tables.LocalDB, tables.Local())
	if err != nil {
		return err
	}
	if rows != nil {
		s.Local = localdb.New(rows)
	}
	s.BridgeName, err = node.IntegrationBridge(s.Local)
	return err
}

func loadLocal(ctx context.Context, s *Sample, files Files) error {
	rows, err := files.Select(ctx, Local, tables.Local())
	if rows != nil {
		s.Local = localdb.New(rows)
	}
	return err
}

// readNorthbound selects the intent and the owners, as far as they are asked for, in one transaction.
func readNorthbound(ctx context.Context, s *Sample, node Node) (err error) {
	intent, owners := s.Request.Northbound(), tables.AuditNorthbound(s.Request.WithoutIntent)
	switch {
	case s.Request.WithoutIntent:
		s.OwnerRows, err = node.Select(ctx, tables.NorthboundDB, owners)
	case s.Request.Needs.Has(evidence.Owners):
		s.OwnerRows, err = node.Select(ctx, tables.NorthboundDB, append(intent, owners...))
		if err == nil {
			s.Northbound = s.OwnerRows.Only(intent)
		}
	default:
		s.Northbound, err = node.Select(ctx, tables.NorthboundDB, intent)
	}
	if err == nil {
		s.DecodeIntent()
	}
	return err
}

func loadNorthbound(ctx context.Context, s *Sample, files Files) error {
	return loadRows(ctx, files, Northbound,
		selection{!s.Request.WithoutIntent, s.Request.Northbound(), &s.Northbound},
		selection{s.Request.Needs.Has(evidence.Owners), tables.AuditNorthbound(s.Request.WithoutIntent), &s.OwnerRows})
}

// readSouthbound selects an audit's rows only for the datapaths that are on this node.
// It does not wait for the bridge, so that the two are read at nearly the same time.
func readSouthbound(ctx context.Context, s *Sample, node Node) (err error) {
	s.Southbound, err = node.Select(ctx, tables.SouthboundDB, s.Request.Southbound())
	if s.Southbound == nil || !s.Request.Needs.Has(evidence.AuditRows) {
		return err
	}
	if err := s.Await(Local); err != nil {
		return err
	}
	placed := evidence.Evidence{
		Southbound: s.Southbound.Only(tables.Southbound()), Local: s.Local,
		Chassis: s.Chassis, BridgeName: s.BridgeName, Bridge: openflow.NewBridge(),
	}
	if err := placed.Decode(s.Chassis != ""); err != nil {
		return err
	}
	queries := tables.AuditDatapaths(s.Southbound, placed.Placement.Local(placed.Chassis, placed.Interfaces))
	if s.Request.Needs.Has(evidence.LogicalFlows) {
		queries = tables.OutsideVIPStages(queries) // Southbound has those
	}
	s.DatapathRows, err = node.SelectOwn(ctx, tables.SouthboundDB, queries)
	return err
}

func loadSouthbound(ctx context.Context, s *Sample, files Files) error {
	return loadRows(ctx, files, Southbound,
		selection{true, s.Request.Southbound(), &s.Southbound},
		selection{s.Request.Needs.Has(evidence.AuditRows), tables.AuditAllDatapaths(), &s.DatapathRows})
}

// A selection is one pass over a database's file.
type selection struct {
	wanted  bool
	queries []ovsdb.Query
	into    **ovsdb.Snapshot
}

func loadRows(ctx context.Context, files Files, name Name, selections ...selection) error {
	workers, ctx := errgroup.WithContext(ctx)
	for _, s := range selections {
		if s.wanted {
			workers.Go(func() (err error) {
				*s.into, err = files.Select(ctx, name, s.queries)
				return err
			})
		}
	}
	return workers.Wait()
}

func localRows(e *evidence.Evidence) *ovsdb.Snapshot      { return e.Local.Snapshot }
func northboundRows(e *evidence.Evidence) *ovsdb.Snapshot { return e.Northbound.With(e.OwnerRows) }
func southboundRows(e *evidence.Evidence) *ovsdb.Snapshot { return e.Southbound.With(e.DatapathRows) }

// writeRows begins the file with the rows of the bridge's moment, if the bridge was saved first.
func writeRows(rowsOf func(*evidence.Evidence) *ovsdb.Snapshot) func(*evidence.Evidence) Writer {
	return func(e *evidence.Evidence) Writer {
		rows := rowsOf(e)
		if rows == nil {
			return nil
		}
		var earlier *ovsdb.Snapshot
		if e.EarlyDump != nil {
			earlier = rowsOf(e.EarlyDump.Then)
		}
		return func(w io.Writer) error { return rows.WriteFileSince(w, earlier) }
	}
}
