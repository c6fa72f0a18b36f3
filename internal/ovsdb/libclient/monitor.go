package libclient

import (
	"cmp"
	"context"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/ovn-org/libovsdb/cache"
	"github.com/ovn-org/libovsdb/client"
	"github.com/ovn-org/libovsdb/model"
	libovsdb "github.com/ovn-org/libovsdb/ovsdb"

	"github.com/ovnverify/ovnverify/internal/errs"
	"github.com/ovnverify/ovnverify/internal/ovsdb"
)

// A Monitor keeps the answer to some queries up to date. It does not connect
// again: after an error it can only be closed.
type Monitor struct {
	conn *conn
	plan *ovsdb.Plan
	// data is the connection that is monitored.
	data client.Client
	// roles is for asking a server that is part of a cluster whether it still is.
	roles    client.Client
	cache    *cache.TableCache
	replicas []*replica
	closed   chan struct{}

	mu sync.Mutex
	// reported has the time of each change since the last Update, by UUID.
	reported map[string]time.Time
}

// NewMonitor follows the first server in the list that has the database. It
// calls wake, which must not block, when Update has something new to say. ctx
// bounds only the connecting and the first read.
func NewMonitor(
	ctx context.Context, config ovsdb.Config, database string, queries []ovsdb.Query, wake func(),
) (*Monitor, error) {
	server, err := ovsdb.Find(ctx, config, database)
	if err != nil {
		return nil, err
	}
	m := &Monitor{
		conn: &conn{server: server, received: errs.NewMeter()}, plan: server.Plan(queries),
		closed: make(chan struct{}), reported: map[string]time.Time{},
	}
	if err := m.start(ctx, wake); err != nil {
		m.Close()
		return nil, m.conn.explain(ctx, err)
	}
	return m, nil
}

func (m *Monitor) start(ctx context.Context, wake func()) error {
	c := m.conn
	// The models need libovsdb's view of the schema, and a connection needs its models from the start.
	first, err := c.connect(ctx, c.server.Database, nil)
	if err != nil {
		return err
	}
	schema := first.Schema()
	first.Close()
	models, request, err := m.prepare(schema)
	if err != nil {
		return err
	}
	if !c.server.Standalone {
		roles, err := c.connect(ctx, ovsdb.ServerDB, nil)
		if err != nil {
			return err
		}
		m.roles = roles
	}
	data, err := c.connect(ctx, c.server.Database, models)
	if err != nil {
		return err
	}
	m.data, m.cache = data, data.Cache()
	if m.cache == nil {
		return client.ErrNotConnected
	}
	go func() {
		select {
		case <-data.DisconnectNotify():
			wake()
		case <-m.closed:
		}
	}()
	changed := func(_ string, row model.Model) {
		m.stamp(row)
		wake()
	}
	m.cache.AddEventHandler(&cache.EventHandlerFuncs{
		AddFunc: changed, DeleteFunc: changed, UpdateFunc: func(table string, _, row model.Model) {
			changed(table, row)
		},
	})
	return m.subscribe(ctx, request)
}

// subscribe gives up by hanging up, where it can. If its context ended,
// libovsdb's Monitor would read the reply while that is still being decoded.
func (m *Monitor) subscribe(ctx context.Context, request *client.Monitor) error {
	relay := m.conn.relay
	if relay == nil {
		_, err := m.data.Monitor(ctx, request)
		return err
	}
	stop := context.AfterFunc(ctx, relay.hangUp)
	_, err := m.data.Monitor(context.WithoutCancel(ctx), request)
	if !stop() {
		return ctx.Err()
	}
	return err
}

// prepare makes a replica, a model and a part of the request for each table.
func (m *Monitor) prepare(schema libovsdb.DatabaseSchema) (map[string]model.Model, *client.Monitor, error) {
	models := map[string]model.Model{}
	// With monitor_cond_since, libovsdb would pass over an update that does not fit its cache.
	request := &client.Monitor{Method: libovsdb.ConditionalMonitorRPC}
	for _, name := range m.plan.Tables() {
		table, columns := schema.Table(name), m.plan.Columns(name)
		// libovsdb forgets the schema with the connection, and a server that converts its database hangs up.
		if table == nil || slices.ContainsFunc(columns, func(c string) bool { return table.Column(c) == nil }) {
			return nil, nil, client.ErrNotConnected
		}
		r := &replica{name: name, plan: m.plan, columns: len(columns)}
		r.queries = slices.DeleteFunc(slices.Clone(m.plan.Queries), func(q ovsdb.Query) bool { return q.Table != name })
		operations, err := operationsFor(m.plan, r.queries)
		if err != nil {
			return nil, nil, err
		}
		part := client.TableMonitor{Table: name}
		models[name], part.Fields = newModel(table, columns)
		// A monitor sends the rows that meet any condition. So it gets the first
		// of each query, and the replica applies the rest.
		for _, op := range operations {
			if len(op.Where) == 0 {
				part.Conditions = nil
				break
			}
			part.Conditions = append(part.Conditions, op.Where[0])
		}
		m.replicas, request.Tables = append(m.replicas, r), append(request.Tables, part)
	}
	return models, request, nil
}

func (m *Monitor) stamp(row model.Model) {
	const mostTimes = 100_000 // rows may come and go for good while nobody calls Update
	uuid := reflect.ValueOf(row).Elem().Field(0).String()
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.reported) < mostTimes {
		m.reported[uuid] = time.Now()
	}
}

// Update returns the rows as they are now, and what changed since the last
// call. The snapshots that it returned before stay as they are.
func (m *Monitor) Update(ctx context.Context) (*ovsdb.Snapshot, []ovsdb.Change, error) {
	m.conn.received = errs.NewMeter() // what came in the hours before says nothing of a failure now
	if err := m.catchUp(ctx); err != nil {
		return nil, nil, m.conn.explain(ctx, err)
	}
	// The cache can be seen in the middle of a transaction, but no look begins
	// there. So one that finds nothing new follows a whole transaction.
	const mostLooks = 4
	var changes []ovsdb.Change
	for range mostLooks {
		before := len(changes)
		for _, r := range m.replicas {
			changes = append(changes, r.replace(m.cache.Table(r.name).RowsShallow())...)
		}
		if len(changes) == before {
			break
		}
	}
	m.date(changes)

	rows := map[string][]ovsdb.Row{}
	for _, r := range m.replicas {
		rows[r.name] = r.rows
	}
	s := m.plan.Snapshot(rows)
	s.Notes = nil // the server's role was that at the start
	return s, changes, nil
}

// catchUp fails for a server that has stalled or lost its cluster, which would
// otherwise look like one without news. Updates come before any reply.
func (m *Monitor) catchUp(ctx context.Context) error {
	if m.roles != nil {
		roles, err := transact(ctx, m.roles, ovsdb.RolePlan())
		if err != nil {
			return err
		}
		if err := m.conn.server.CheckRole(roles); err != nil {
			return err
		}
	}
	// An empty transaction, since libovsdb's Echo races with its reply when ctx ends.
	_, err := m.data.Transact(ctx)
	return err
}

func (m *Monitor) date(changes []ovsdb.Change) {
	m.mu.Lock()
	defer m.mu.Unlock()
	now := time.Now()
	for i, c := range changes {
		changes[i].At = cmp.Or(m.reported[c.UUID()], now)
	}
	m.reported = map[string]time.Time{}
}

// Select answers queries once, from the server that is followed.
func (m *Monitor) Select(ctx context.Context, queries []ovsdb.Query) (*ovsdb.Snapshot, error) {
	return m.conn.server.Select(ctx, queries)
}

// Close ends the connections.
func (m *Monitor) Close() {
	close(m.closed)
	for _, db := range []client.Client{m.data, m.roles} {
		if db != nil {
			db.Close()
		}
	}
}
