package saved

import (
	"context"
	"io"
	"slices"
	"time"

	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/evidence/archive"
	"github.com/ovnverify/ovnverify/internal/evidence/part"
	"github.com/ovnverify/ovnverify/internal/ovsdb"
	"github.com/ovnverify/ovnverify/internal/ptr"
)

// Tools that drop times write the first day that their format has.
const firstRealYear = 2000

// earlyDump returns nil unless the files' times show that e's databases changed after its bridge was saved.
func (s selection) earlyDump(e *evidence.Evidence, localFile *member, gateways []*member) *evidence.EarlyDump {
	database, changed := s[part.Southbound], ovsdb.LastChange(e.Southbound)
	if northbound := ovsdb.LastChange(e.Northbound); northbound.After(changed) {
		database, changed = s[part.Northbound], northbound
	}
	if local := ovsdb.LastChange(e.Local.Snapshot); local.After(changed) && localFile != nil {
		database, changed = localFile, local
	}
	zone := zoneOf(database.written, changed)
	when := func(m *member) time.Time {
		if m.written.Zoneless {
			return m.written.Latest.Add(-zone)
		}
		return m.written.Latest
	}
	saved := when(s[part.Flows])
	if s[part.Groups] != nil && s[part.Groups].contents.AnyGroup && when(s[part.Groups]).Before(saved) {
		saved = when(s[part.Groups])
	}
	for _, dump := range gateways {
		if when(dump).Before(saved) {
			saved = when(dump)
		}
	}
	// A file that claims to be older than its own last record has a made-up time, and so have those beside it.
	madeUp := !database.written.Latest.IsZero() && when(database).Before(changed)
	if madeUp || saved.Year() < firstRealYear || !changed.After(saved) {
		return nil
	}
	return &evidence.EarlyDump{
		Saved:               saved.UTC(),
		NorthboundCompacted: e.Northbound == nil || !e.Northbound.Reaches(saved),
		SouthboundCompacted: !e.Southbound.Reaches(saved),
	}
}

// zoneOf finds a zip's time zone from a database file in it, which was last written with its last record.
// It is 0 if the file was copied later.
func zoneOf(written archive.Stamp, lastRecord time.Time) time.Duration {
	const step, furthest, rounding = 15 * time.Minute, 14 * time.Hour, 3 * time.Second
	ahead := written.Latest.Sub(lastRecord)
	zone := ahead.Round(step)
	if !written.Zoneless || zone.Abs() > furthest || (ahead-zone).Abs() > rounding {
		return 0
	}
	return zone
}

// addEarlyDump reads the databases again, as they were when the bridge was saved, if they changed since.
func (n *Node) addEarlyDump(ctx context.Context, e *evidence.Evidence, s selection, request evidence.Request) error {
	if e.Bridge == nil || e.Southbound == nil {
		return nil
	}
	var early *evidence.EarlyDump
	// A capture's own files have the times of its packing and unpacking.
	if captured := n.bundle.manifestIn[s.folder()]; !captured.vouchesFor(s[part.Flows]) {
		early = s.earlyDump(e, n.localFile(), n.gatewayDumps(e))
	} else if captured.EarlyDump != nil {
		early = ptr.To(*captured.EarlyDump)
	}
	if early == nil {
		return nil
	}

	then := &evidence.Evidence{
		Collected: e.Collected, Chassis: e.Chassis, Local: e.Local,
		Bridges: e.Bridges, Bridge: e.Bridge, BridgeName: e.BridgeName, Time: early.Saved,
	}
	databases := &chosenFiles{
		node: n, withoutBridges: true,
		chosen: selection{part.Local: n.localFile(), part.Northbound: s[part.Northbound],
			part.Southbound: s[part.Southbound]},
		read: func(r io.Reader, database string, queries []ovsdb.Query) (*ovsdb.Snapshot, error) {
			return ovsdb.ReadFileAt(r, database, queries, early.Saved)
		},
	}
	request.Needs = e.Collected &^ evidence.Owners // they only give names
	if err := (&part.Sample{Evidence: then, Request: request}).Load(ctx, databases); err != nil {
		return err
	}
	early.Then, e.EarlyDump = then, early
	return then.Decode(false)
}

// gatewayDumps returns the files that the flows of e's gateway bridges came from.
func (n *Node) gatewayDumps(e *evidence.Evidence) (dumps []*member) {
	for name := range e.GatewayBridges() {
		if flows, _, _ := n.chooseGatewayDumps(name); flows != nil {
			dumps = append(dumps, flows)
		}
	}
	return dumps
}

// localFile returns the file of the node's own database, or nil if there is at most a listing.
func (n *Node) localFile() *member {
	i := slices.IndexFunc(n.anchors, func(m *member) bool {
		return m.local.Snapshot != nil && m.local.Snapshot == n.local.Snapshot
	})
	if i < 0 {
		return nil
	}
	return n.anchors[i]
}
