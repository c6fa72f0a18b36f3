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

// readNorthbound selects the intent, the owners and the policy, as far as they are asked for, in one transaction.
func readNorthbound(ctx context.Context, s *Sample, node Node) (err error) {
	queries, owners := s.northboundQueries(), tables.AuditNorthbound(s.Request.WithoutIntent)
	switch {
	case s.Request.WithoutIntent:
		s.OwnerRows, err = node.Select(ctx, tables.NorthboundDB, owners)
	case s.Request.Needs.Has(evidence.Owners):
		s.OwnerRows, err = node.Select(ctx, tables.NorthboundDB, append(queries, owners...))
		s.Northbound = s.OwnerRows
	default:
		s.Northbound, err = node.Select(ctx, tables.NorthboundDB, queries)
	}
	if err == nil {
		s.splitNorthbound()
		s.DecodeIntent()
	}
	return err
}

func loadNorthbound(ctx context.Context, s *Sample, files Files) error {
	defer s.splitNorthbound()
	return loadRows(ctx, files, Northbound,
		selection{!s.Request.WithoutIntent, s.northboundQueries(), &s.Northbound},
		selection{s.Request.Needs.Has(evidence.Owners), tables.AuditNorthbound(s.Request.WithoutIntent), &s.OwnerRows})
}

func (s *Sample) northboundQueries() []ovsdb.Query {
	if s.Request.Needs.Has(evidence.Policy) {
		return append(s.Request.Northbound(), tables.PolicyNorthbound()...)
	}
	return s.Request.Northbound()
}

// splitNorthbound leaves the intent only its own rows, if others were selected with them.
func (s *Sample) splitNorthbound() {
	if s.Northbound == nil || s.Request.Needs&(evidence.Owners|evidence.Policy) == 0 {
		return
	}
	if s.Request.Needs.Has(evidence.Policy) {
		s.PolicyRows.Northbound = s.Northbound
	}
	s.Northbound = s.Northbound.Only(s.Request.Northbound())
}

// southboundQueries leaves out the policy's rows if an audit's are asked for, which include them.
func (s *Sample) southboundQueries() []ovsdb.Query {
	if s.Request.Needs&(evidence.Policy|evidence.AuditRows) == evidence.Policy {
		return append(s.Request.Southbound(), tables.PolicySouthbound()...)
	}
	return s.Request.Southbound()
}

// splitSouthbound is splitNorthbound for that database.
func (s *Sample) splitSouthbound() {
	if s.Southbound != nil && s.Request.Needs.Has(evidence.Policy) {
		s.PolicyRows.Southbound = s.Southbound.With(s.DatapathRows)
		s.Southbound = s.Southbound.Only(s.Request.Southbound())
	}
}

// readSouthbound selects an audit's rows only for the datapaths that are on this node.
// It does not wait for the bridge, so that the two are read at nearly the same time.
func readSouthbound(ctx context.Context, s *Sample, node Node) (err error) {
	defer s.splitSouthbound()
	s.Southbound, err = node.Select(ctx, tables.SouthboundDB, s.southboundQueries())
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
	defer s.splitSouthbound()
	return loadRows(ctx, files, Southbound,
		selection{true, s.southboundQueries(), &s.Southbound},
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
func southboundRows(e *evidence.Evidence) *ovsdb.Snapshot { return e.Southbound.With(e.DatapathRows) }

func northboundRows(e *evidence.Evidence) *ovsdb.Snapshot {
	return e.Northbound.With(e.OwnerRows).With(e.PolicyRows.Northbound)
}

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
