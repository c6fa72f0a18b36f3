// Package mirror keeps a live node's evidence in memory, from monitors on its
// databases and its bridge, and says which VIPs a change can touch.
package mirror

import (
	"context"
	"time"

	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/evidence/live"
	"github.com/ovnverify/ovnverify/internal/evidence/localdb"
	"github.com/ovnverify/ovnverify/internal/evidence/part"
	"github.com/ovnverify/ovnverify/internal/hook"
	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/openflow/wire"
	"github.com/ovnverify/ovnverify/internal/ovsdb"
	"github.com/ovnverify/ovnverify/internal/ovsdb/libclient"
	"github.com/ovnverify/ovnverify/internal/ovsdb/tables"
	"github.com/ovnverify/ovnverify/ovnnb"
)

// A Mirror asks nothing of the node between calls. After an error it can only
// be closed: a new one reads everything, and so misses nothing.
type Mirror struct {
	// Live is the source for all that is not followed.
	*live.Live
	// FlowsChanged and RowsChanged have a value when Update has something new
	// to say, which may be that a connection has ended.
	FlowsChanged, RowsChanged chan struct{}

	bridge    *wire.Monitor
	databases map[string]*libclient.Monitor
	// gateways are by name. mapped also has the bridges that have no monitor.
	gateways map[string]*wire.Monitor
	mapped   []string
	// rows has only the databases, as they were at the last Update.
	rows evidence.Evidence
	// rest is the last sample, without what is followed.
	rest evidence.Evidence
}

// Open starts the monitors. Its error matches [wire.ErrNoMonitor] for a bridge
// that has none. ctx bounds only this call.
func Open(ctx context.Context, node *live.Live) (*Mirror, error) {
	m := &Mirror{
		FlowsChanged: make(chan struct{}, 1), RowsChanged: make(chan struct{}, 1),
		Live: node, databases: map[string]*libclient.Monitor{}, gateways: map[string]*wire.Monitor{},
	}
	if err := m.open(ctx); err != nil {
		m.Close()
		return nil, err
	}
	return m, nil
}

func (m *Mirror) open(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, m.Timeout)
	defer cancel()
	// What is cheap to try comes first, so that waiting for one daemon costs the others little.
	sockets, err := m.Locate(ctx)
	if err != nil {
		return err
	}
	m.bridge, err = wire.NewMonitor(ctx, sockets.Bridge, signal(m.FlowsChanged))
	if err != nil {
		return err
	}
	for _, p := range part.Table {
		if p.Database == "" || p.Followed == 0 {
			continue
		}
		queries := p.Queries(evidence.Request{Needs: part.Followed()})
		config := sockets.Databases[p.Database]
		monitor, err := libclient.NewMonitor(ctx, config, p.Database, queries, signal(m.RowsChanged))
		if err != nil {
			return err
		}
		m.databases[p.Database] = monitor
	}
	// The first changes are just the rows themselves.
	if _, err := m.updateLocal(ctx); err != nil {
		return err
	}
	_, err = m.updateCentral(ctx)
	return err
}

func signal(changed chan<- struct{}) func() {
	return func() {
		select {
		case changed <- struct{}{}:
		default:
		}
	}
}

// Close ends the connections.
func (m *Mirror) Close() {
	if m.bridge != nil {
		m.bridge.Close()
	}
	for _, monitor := range m.gateways {
		monitor.Close()
	}
	for _, monitor := range m.databases {
		monitor.Close()
	}
}

// Resample takes the bridges, and all that is not followed, from a whole sample.
// It must come before the first Update.
func (m *Mirror) Resample(ctx context.Context, read func() (*evidence.Evidence, error)) (*evidence.Evidence, error) {
	m.bridge.Reset(openflow.NewBridge()) // so that two bridges are not in memory at once
	m.monitorGateways(ctx)
	sample, err := read()
	if err != nil {
		return nil, err
	}
	m.bridge.Reset(sample.Bridge)
	m.resetGateways(sample)
	m.rest = *sample
	m.rest.Collected &= part.Followed()
	m.rest.DeliveryFlows = nil
	takeRows(&m.rest, &evidence.Evidence{})
	m.rest.Bridges, m.rest.Bridge = nil, nil
	return sample, nil
}

// RenewDaemons asks them again. No monitor tells of their states.
func (m *Mirror) RenewDaemons(ctx context.Context) { m.rest.Daemons = m.AskDaemons(ctx, m.rows.Local) }

// Update returns the evidence as it is now, and what changed since the last call.
func (m *Mirror) Update(ctx context.Context) (*evidence.Evidence, Changes, error) {
	ctx, cancel := context.WithTimeout(ctx, m.Timeout)
	defer cancel()
	for _, changed := range []chan struct{}{m.FlowsChanged, m.RowsChanged} {
		select {
		case <-changed:
		default:
		}
	}
	before := version{m.rows.Intent, m.rows.Placement, m.rest.Chassis}
	// ovs-vswitchd answers nothing while its own database is away.
	local, err := m.updateLocal(ctx)
	if err != nil {
		return nil, Changes{}, err
	}
	// The bridge comes before the databases that it is made from, so that it is never ahead.
	bridge, flows, err := m.bridge.Update(ctx)
	if err != nil {
		return nil, Changes{}, err
	}
	e := m.rest
	gatewayFlows, err := m.updateGateways(ctx, &e)
	if err != nil {
		return nil, Changes{}, err
	}
	central, err := m.updateCentral(ctx)
	if err != nil {
		return nil, Changes{}, err
	}
	takeRows(&e, &m.rows)
	e.Time, e.Interfaces = time.Now(), e.Local.Interfaces(e.BridgeName)
	e.AddBridge(e.BridgeName, bridge)
	after := version{e.Intent, e.Placement, e.Chassis}
	changes := changesBetween(before, after, append(central, local...), flows)
	changes.addGatewayFlows(after, gatewayFlows)
	return &e, changes, nil
}

// takeRows gives e the databases of another sample.
func takeRows(e, from *evidence.Evidence) {
	e.Northbound, e.Intent = from.Northbound, from.Intent
	e.Southbound, e.Placement = from.Southbound, from.Placement
	e.Local = from.Local
}

// WithLogicalFlows implements [evidence.Source] from the server
// that is followed, since finding one takes longer than a few flows do.
func (m *Mirror) WithLogicalFlows(
	ctx context.Context, e *evidence.Evidence, request evidence.FlowRequest,
) (*evidence.Evidence, error) {
	return e.WithLogicalFlows(request, func(queries []ovsdb.Query) (*ovsdb.Snapshot, error) {
		ctx, cancel := context.WithTimeout(ctx, m.Timeout)
		defer cancel()
		return m.databases[tables.SouthboundDB].Select(ctx, queries)
	})
}

func (m *Mirror) updateLocal(ctx context.Context) ([]ovsdb.Change, error) {
	s, changes, err := m.databases[tables.LocalDB].Update(ctx)
	if err == nil {
		m.rows.Local = localdb.New(s)
	}
	return changes, err
}

// updateCentral decodes a database only if it changed.
func (m *Mirror) updateCentral(ctx context.Context) ([]ovsdb.Change, error) {
	s, southbound, err := m.databases[tables.SouthboundDB].Update(ctx)
	if err != nil {
		return nil, err
	}
	if len(southbound) > 0 || m.rows.Southbound == nil {
		m.rows.Southbound = s
		m.rows.DecodePlacement()
	}
	s, northbound, err := m.databases[tables.NorthboundDB].Update(ctx)
	if err != nil {
		return nil, err
	}
	if len(northbound) > 0 || m.rows.Northbound == nil {
		revision := ovsdb.Revision[*ovnnb.Intent]{Snapshot: s, Earlier: m.rows.Intent, Changes: northbound}
		m.rows.Northbound, m.rows.Intent = s, hook.Convert[*ovnnb.Intent](revision)
	}
	return append(northbound, southbound...), nil
}
