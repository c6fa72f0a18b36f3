package wire

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/ovnverify/ovnverify/internal/errs"
	"github.com/ovnverify/ovnverify/internal/openflow"
)

// A Monitor keeps a copy of a bridge up to date. It asks nothing of the bridge
// between calls. After an error it can only be closed.
//
// It does not see a bucket that is edited in place, nor the tables that learn
// actions fill, which change with every client. Those stay as they were at the
// last Reset. Forwarded requests would report the buckets, but ovs-vswitchd
// queues them without limit for a slow reader.
type Monitor struct {
	path    string
	updates *subscription
	decoder *decoder
	bridge  *openflow.Bridge
	learned [256]bool
}

// A Change is a flow that came, went or was replaced, or whose group was edited.
type Change struct {
	Flow *openflow.Flow
	// At is when the bridge reported it.
	At time.Time
}

// NewMonitor follows the bridge behind the management socket at path. It calls
// wake, which must not block, when Update has something new to say. ctx bounds
// only the connecting.
func NewMonitor(ctx context.Context, path string, wake func()) (*Monitor, error) {
	m := &Monitor{path: path, decoder: newDecoder(nil)}
	received := errs.NewMeter()
	c, err := dial(ctx, path, received)
	if err != nil {
		return nil, m.explain(ctx, received, err)
	}
	m.updates, err = subscribe(ctx, c, wake)
	if err != nil {
		c.conn.Close()
		return nil, m.explain(ctx, received, err)
	}
	return m, nil
}

// Close ends the connection.
func (m *Monitor) Close() { m.updates.close() }

func (m *Monitor) explain(ctx context.Context, received *errs.Meter, err error) error {
	return fmt.Errorf("monitor flows at %s: %w", m.path, errs.Socket(ctx, "ovs-vswitchd", received, err))
}

// Reset replaces the copy with a whole dump that began after NewMonitor. The
// updates from before the dump do no harm, since the later ones follow them.
func (m *Monitor) Reset(dump *openflow.Bridge) {
	m.bridge = dump
	for f := range dump.Flows() {
		m.ignoreLearned(f.Actions)
	}
}

// Update returns the bridge as it is now, and what changed since the last
// call. Reset must come first. The bridges that it returned before stay as they are.
func (m *Monitor) Update(ctx context.Context) (*openflow.Bridge, []Change, error) {
	received := errs.NewMeter()
	changes, err := m.update(ctx, received)
	if err != nil {
		return nil, nil, m.explain(ctx, received, err)
	}
	return m.bridge, changes, nil
}

func (m *Monitor) update(ctx context.Context, received *errs.Meter) ([]Change, error) {
	b, err := m.catchUp(ctx, received)
	if err != nil {
		return nil, err
	}
	var gone []*openflow.Flow
	if len(b.updates) > 0 {
		m.bridge, gone = m.bridge.With(b.updates)
	}
	// While it is paused, Open vSwitch does not report the removal of a flow
	// that was also replaced. Only the count shows that.
	for table, size := range b.sizes[:userTables] {
		have := len(m.bridge.Tables[table])
		if have < int(size) && m.bridge.MayHideFlows(uint8(table)) {
			continue // no dump would make the two agree
		}
		if have != int(size) && !m.learned[table] {
			return nil, errs.Newf(errs.ErrUnavailable,
				"the monitor lost track of table %d: it counts %d, and the bridge %d", table, have, size)
		}
	}

	var changes []Change
	named := map[uint32]bool{}
	name := func(id uint32) { named[id] = true }
	for id, u := range b.updates {
		changes = append(changes, Change{u.Flow, b.reported[id]})
		u.Flow.Actions.Groups(name)
	}
	for _, f := range gone {
		f.Actions.Groups(name)
	}
	edited, err := m.readGroups(ctx, slices.Sorted(maps.Keys(named)), received)
	if err != nil || len(edited) == 0 {
		return changes, err
	}
	for f := range m.bridge.Flows() {
		f.Actions.Groups(func(id uint32) {
			if !edited[id] {
				return
			}
			if _, listed := b.updates[f.ID()]; !listed {
				changes = append(changes, Change{f, time.Now()})
			}
		})
	}
	return changes, nil
}

// A batch has the last word on each flow that changed.
type batch struct {
	updates  map[openflow.FlowID]openflow.Update
	reported map[openflow.FlowID]time.Time
	paused   bool
	// sizes are those of the tables after the updates.
	sizes tableSizes
}

// catchUp collects updates until the bridge has answered a request, which it
// does in order. So a batch ends between bundles, and a stalled bridge is an
// error rather than a quiet one.
func (m *Monitor) catchUp(ctx context.Context, received *errs.Meter) (*batch, error) {
	defer m.updates.endWith(ctx)()
	// Actions differ with every change, and keeping them all would be a leak.
	defer clear(m.decoder.sharedInstructions)
	defer clear(m.decoder.sharedExec)
	b := &batch{updates: map[openflow.FlowID]openflow.Update{}, reported: map[openflow.FlowID]time.Time{}}
	for asked := false; ; {
		if !asked && !b.paused {
			m.updates.request(multipartTables, nil)
			if err := m.updates.send(); err != nil {
				return nil, err
			}
			asked = true
		}
		a, ok := <-m.updates.arrivals
		if !ok {
			return nil, m.updates.err
		}
		_, _ = received.Write(a.message) // it only counts
		switch {
		case a.multipart() == multipartMonitor:
			if err := m.collect(b, a); err != nil {
				return nil, err
			}
		case a.multipart() != multipartTables:
		case b.paused: // additions are held back, so the answer came too early
			asked = false
		default:
			return b, errors.Join(b.sizes.decode(a.message), m.updates.send())
		}
	}
}

func (m *Monitor) collect(b *batch, a arrival) error {
	for entries := (cursor{data: a.entries()}); entries.more(); {
		entry := entries.entry()
		event := entry.u16()
		switch event {
		case eventPaused, eventResumed:
			b.paused = event == eventPaused
		case eventInitial, eventAdded, eventRemoved, eventModified:
			f, err := m.decoder.updatedFlow(&entry)
			if err != nil {
				return err
			}
			m.ignoreLearned(f.Actions)
			if !m.learned[f.Table] {
				id := f.ID()
				b.updates[id], b.reported[id] = openflow.Update{Flow: f, Removed: event == eventRemoved}, a.at
			}
		}
	}
	return nil
}

// ignoreLearned queues the end of the monitors on the tables that actions fill.
func (m *Monitor) ignoreLearned(actions openflow.Actions) {
	for _, table := range actions.LearnedTables() {
		if table < userTables && !m.learned[table] {
			m.learned[table] = true
			m.updates.request(multipartMonitor, monitorRequest(monitorDelete, table))
		}
	}
}

// readGroups reads some groups again, and returns those whose content changed.
// It needs a connection of its own: an update after a group that is over
// 64 KiB would hide where that group ends.
func (m *Monitor) readGroups(
	ctx context.Context, ids []uint32, received *errs.Meter,
) (edited map[uint32]bool, err error) {
	edited = map[uint32]bool{}
	if len(ids) == 0 {
		return edited, nil
	}
	c, err := dial(ctx, m.path, received)
	if err != nil {
		return nil, err
	}
	defer c.conn.Close()
	defer c.endWith(ctx)()
	read := openflow.NewBridge()
	if err := c.groups(newDecoder(read), ids); err != nil {
		return nil, err
	}
	for _, id := range ids {
		if old, g := m.bridge.Groups[id], read.Groups[id]; old != nil && g != nil && !reflect.DeepEqual(old, g) {
			edited[id] = true
		}
		delete(m.bridge.Groups, id)
	}
	maps.Copy(m.bridge.Groups, read.Groups)
	return edited, nil
}
