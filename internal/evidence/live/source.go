// Package live finds a live node's databases and bridge, and reads them
// concurrently: over their sockets, or through the tools on the node.
package live

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/evidence/exec"
	"github.com/ovnverify/ovnverify/internal/evidence/localdb"
	"github.com/ovnverify/ovnverify/internal/evidence/part"
	"github.com/ovnverify/ovnverify/internal/ovsdb"
	"github.com/ovnverify/ovnverify/internal/ovsdb/tables"
)

// A Live is a running node. Its fields are those of the root package's Config.
type Live struct {
	NB, SB, OVS, Bridge, Chassis string
	TLS                          TLS
	Timeout                      time.Duration
	Logger                       *slog.Logger
	// Remote is nil if the sockets are on this machine.
	Remote *exec.Node
	// Shared, if not nil, lets nodes with the same databases share reads.
	Shared *Shared
	// Root is put before the usual places. Only tests set it.
	Root string

	// found has the address of each database that has answered.
	found sync.Map
	// servers has each [ovsdb.Selector] that has answered through Remote, where finding one is a round trip.
	servers sync.Map
	// appctlTargets has the control socket of each daemon that appctl cannot find by its name.
	appctlTargets sync.Map
	// lastRead is when the previous sample ended.
	lastRead   time.Time
	controller controllerHistory
}

// Read takes one sample.
func (l *Live) Read(ctx context.Context, request evidence.Request) (*evidence.Evidence, error) {
	defer func() { l.lastRead = time.Now() }()
	e := &evidence.Evidence{Chassis: l.Chassis, Collected: request.Needs, Time: time.Now()}
	r := &reading{Live: l, sample: &part.Sample{Evidence: e, Request: request}}
	if err := r.sample.Read(ctx, r); err != nil {
		return nil, err
	}
	for _, absent := range []error{r.noSouthbound, r.noLocal} {
		if absent != nil {
			e.Notes = append(e.Notes, absent.Error())
		}
	}
	e.Access.Northbound = l.unusualNorthbound()
	if e.Southbound != nil && request.Withhold && request.Needs.Has(evidence.LogicalFlows) {
		// Hide the logical flows from the first pass, so that a live check and its capture give the
		// same report. They stay among the DatapathRows, where an audit and the capture find them.
		request.Needs &^= evidence.LogicalFlows
		e.DatapathRows = e.Southbound.With(e.DatapathRows)
		e.Southbound = e.Southbound.Only(request.Southbound())
		e.Collected, e.FlowsAtHand = request.Needs, true
	}
	return e, e.Decode(l.Chassis != "")
}

// WithLogicalFlows implements [evidence.Source].
func (l *Live) WithLogicalFlows(
	ctx context.Context, e *evidence.Evidence, request evidence.FlowRequest,
) (*evidence.Evidence, error) {
	if e.FlowsAtHand {
		return e.WithAllLogicalFlows(func(queries []ovsdb.Query) (*ovsdb.Snapshot, error) {
			return e.DatapathRows.Only(queries), nil
		})
	}
	return e.WithLogicalFlows(request, func(queries []ovsdb.Query) (*ovsdb.Snapshot, error) {
		return l.SelectOwn(ctx, tables.SouthboundDB, queries)
	})
}

// WithOwners implements [evidence.Source].
func (l *Live) WithOwners(ctx context.Context, e *evidence.Evidence) (*evidence.Evidence, error) {
	rows, err := l.selector(ctx, e, tables.NorthboundDB)(tables.AuditNorthbound(e.Northbound == nil))
	if err != nil {
		return nil, err
	}
	fuller := *e
	fuller.OwnerRows, fuller.Collected = rows, e.Collected|evidence.Owners
	return &fuller, nil
}

// WithPolicy implements [evidence.Source].
func (l *Live) WithPolicy(ctx context.Context, e *evidence.Evidence) (*evidence.Evidence, error) {
	return e.WithPolicy(l.selector(ctx, e, tables.NorthboundDB), l.selector(ctx, e, tables.SouthboundDB))
}

// selector reads more of a database, for a sample that was taken before.
func (l *Live) selector(ctx context.Context, e *evidence.Evidence, database string) tables.Selector {
	return func(queries []ovsdb.Query) (*ovsdb.Snapshot, error) {
		return l.read(ctx, database, func() (localdb.DB, error) { return e.Local, nil }, queries)
	}
}

// Tools runs programs on the node, which may be this machine.
func (l *Live) Tools() *exec.Node {
	if l.Remote != nil {
		return l.Remote
	}
	return &exec.Node{Run: exec.Command(nil, "OVS_RUNDIR="+l.switchFolder()), Timeout: l.Timeout, Here: true}
}
