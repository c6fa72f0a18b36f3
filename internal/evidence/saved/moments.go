package saved

import (
	"cmp"
	"context"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/evidence/part"
	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/ovsdb"
	"github.com/ovnverify/ovnverify/internal/ovsdb/tables"
)

// This file finds the signs that a database's file is older than the rest, or was cut between two records.
// early.go has those of a dump that is.

const (
	balancerTable = "Load_Balancer"
	flowTable     = "Logical_Flow"
	portTable     = "Port_Binding"
	// writeDelay is the most that a file's time can be after its last record's, unless it was copied.
	writeDelay = 3 * time.Second
)

func readWithJournal(r io.Reader, database string, queries []ovsdb.Query) (*ovsdb.Snapshot, error) {
	return ovsdb.ReadFileWithJournal(r, database, queries, balancerTable, flowTable, portTable)
}

// writtenAt returns the latest that m can have been written. It is zero if m is nil or its time says nothing.
func (m *member) writtenAt() time.Time {
	if m == nil || m.written.Zoneless || m.written.Latest.Year() < firstRealYear {
		return time.Time{}
	}
	return m.written.Latest
}

// copiedAt returns the latest that a database can have been saved. It is zero if the file has
// kept the time of its last record, as with "cp -p", since it may then have been saved at any later one.
func (m *member) copiedAt(j *ovsdb.Journal) time.Time {
	switch {
	case j.Backup:
		return j.Ends
	case !j.Ends.IsZero() && m.writtenAt().After(j.Ends.Add(writeDelay)):
		return m.writtenAt()
	}
	return time.Time{}
}

func latest(times ...time.Time) time.Time {
	return slices.MaxFunc(append(times, time.Time{}), time.Time.Compare)
}

// addMoments holds the files' contents and times against each other.
func (n *Node) addMoments(ctx context.Context, e *evidence.Evidence, s selection) (err error) {
	north, south := e.Northbound.Journal(), e.Southbound.Journal()
	if north != nil && !north.Ends.IsZero() {
		e.Moments.Balancers = s.balancerChanges(e, north)
		e.Moments.ObjectsSaved = n.objectsSaved(north.Ends, s)
	}
	if south == nil || south.Ends.IsZero() {
		return nil
	}
	if e.Bridge != nil {
		if s.dumpIsLater(e, south) {
			e.Moments.Behind = "the bridge has flows that were made after the southbound database's file ends"
		} else if port := claimedLater(e, south); port != "" {
			e.Moments.Behind = "the port " + port + " was plugged in after conf.db ends"
		}
		if e.Moments.Behind != "" {
			e.Moments.Outlived = outlived(e, south)
		}
	}
	if north == nil || north.Ends.IsZero() || e.Skewed {
		return nil
	}
	copied := evidence.Changes{Saved: s[part.Southbound].copiedAt(south)}
	changed := latest(north.LastChange(balancerTable), e.Moments.Balancers.Compacted.Add(-evidence.Together))
	if copied.Misses(changed) && e.Bridge == nil {
		e.Skewed = true
		return nil
	}
	e.Skewed, err = s.northboundIsBehind(ctx, e, north, south)
	return err
}

func (s selection) balancerChanges(e *evidence.Evidence, north *ovsdb.Journal) evidence.Changes {
	c := evidence.Changes{Deleted: north.LastDeletion(balancerTable).UTC()}
	// A node's files are collected together, so a dump says when that was.
	if saved := latest(s[part.Northbound].copiedAt(north), s[part.Flows].writtenAt()); !saved.IsZero() {
		c.Saved = latest(saved, north.Ends).UTC()
	}
	if !north.Whole(balancerTable) {
		c.Compacted = north.Begins.UTC()
	}
	for _, row := range e.Northbound.Rows(balancerTable) {
		if changed := north.Changed(balancerTable, ovsdb.ShortID(row.UUID)); !changed.IsZero() {
			if c.Rows == nil {
				c.Rows = map[string]time.Time{}
			}
			c.Rows[row.UUID] = changed.UTC()
		}
	}
	return c
}

// objectsSaved goes by the last of their files, so that it doubts as little as it can.
func (n *Node) objectsSaved(lastRecord time.Time, s selection) (saved time.Time) {
	// A file that claims to be older than its own last record has a made-up time, and so have those beside it.
	if written := s[part.Northbound].writtenAt(); !written.IsZero() && written.Before(lastRecord) {
		return time.Time{}
	}
	for _, m := range slices.Concat(n.bundle.objectFiles.common, n.bundle.objectFiles.own[s.folder()]) {
		if m.writtenAt().IsZero() {
			return time.Time{}
		}
		saved = latest(saved, m.writtenAt())
	}
	return saved.UTC()
}

// stageFlows returns those in the tables of logical stages, whose cookies name logical flows.
func stageFlows(e *evidence.Evidence) (flows []*openflow.Flow) {
	seen := map[uint8]bool{}
	for _, stage := range e.Placement.Stages {
		if !seen[stage.Table] {
			seen[stage.Table], flows = true, append(flows, e.Bridge.Tables[stage.Table]...)
		}
	}
	return slices.DeleteFunc(flows, func(f *openflow.Flow) bool { return f.Cookie == 0 })
}

// dumpIsLater looks for a flow of a logical flow that the file never had. That of a stale flow may only have been
// compacted away, so then the flow must also be younger than the file, or than a flow whose making the file shows.
func (s selection) dumpIsLater(e *evidence.Evidence, south *ovsdb.Journal) bool {
	var strangers []*openflow.Flow
	var oldestSinceCompaction uint32
	for _, f := range stageFlows(e) {
		if !south.Had(flowTable, uint32(f.Cookie)) {
			strangers = append(strangers, f)
		} else if !south.Created(flowTable, uint32(f.Cookie)).IsZero() {
			oldestSinceCompaction = max(oldestSinceCompaction, f.Age)
		}
	}
	dumped, saved := s[part.Flows].writtenAt(), latest(s[part.Southbound].writtenAt(), south.Ends)
	return slices.ContainsFunc(strangers, func(f *openflow.Flow) bool {
		const rounding = 2 * time.Second // of the age, and of the dump's time
		installed := dumped.Add(-time.Duration(f.Age)*time.Second - rounding)
		afterSaving := !s[part.Southbound].writtenAt().IsZero() && installed.After(saved)
		switch {
		case south.Whole(flowTable):
			return true
		case !f.Counted:
			return false
		}
		return afterSaving || f.Age < oldestSinceCompaction
	})
}

// outlived returns the cookies of flows whose logical flows the file shows being deleted.
func outlived(e *evidence.Evidence, south *ovsdb.Journal) []uint32 {
	cookies := map[uint32]bool{}
	for _, f := range stageFlows(e) {
		if south.Deleted(flowTable, uint32(f.Cookie)) {
			cookies[uint32(f.Cookie)] = true
		}
	}
	return slices.Sorted(maps.Keys(cookies))
}

// claimedLater names a port that the chassis took after conf.db ends, and that has no interface there.
// ovn-controller claims a port only once it has one.
func claimedLater(e *evidence.Evidence, south *ovsdb.Journal) string {
	ends := ovsdb.LastChange(e.Local.Snapshot)
	plugged := map[string]bool{}
	for _, i := range e.Interfaces {
		plugged[i.LogicalPort] = true
	}
	for _, row := range e.Southbound.Rows(portTable) {
		if row.String("parent_port") != "" { // a container's port has no interface of its own
			plugged[row.String("logical_port")] = true
		}
	}
	for _, port := range e.Placement.Ports {
		isHere := port.Type == "" && slices.Contains(port.Chassis, e.Chassis)
		if isHere && !ends.IsZero() && !plugged[port.Name] && south.Created(portTable, port.Cookie).After(ends) {
			return port.Name
		}
	}
	return ""
}

// northboundIsBehind reports whether ovn-northd has copied a change of a load balancer that the northbound file lacks.
// Were ovn-northd the one that is behind, its last copy would be older than the row.
func (s selection) northboundIsBehind(
	ctx context.Context, e *evidence.Evidence, north, south *ovsdb.Journal,
) (bool, error) {
	// A compaction or a backup, long after the other file was saved, hides when each row changed.
	saved := evidence.Changes{Saved: s[part.Northbound].copiedAt(north)}
	hidden := saved.Misses(south.Begins.Add(-evidence.Together))
	if !hidden && !south.LastChange(balancerTable).After(north.Ends) {
		return false, nil
	}
	copies, err := s[part.Southbound].rows(ctx, tables.BalancerCopies(), ovsdb.ReadFile)
	if err != nil {
		return false, err
	}
	rows, copied := e.Northbound.ByUUID(balancerTable), map[string]bool{}
	for _, c := range copies.Rows(balancerTable) {
		uuid := cmp.Or(c.Get("external_ids", "lb_id"), c.UUID)
		row, exists := rows[uuid]
		copied[uuid] = true
		later := hidden || south.Changed(balancerTable, ovsdb.ShortID(c.UUID)).After(north.Ends)
		if differs := !exists || !slices.Equal(row.Strings("vips"), c.Strings("vips")); later && differs {
			return true, nil
		}
	}
	// A copy that went later, though the northbound file has deleted nothing lately.
	gone := south.LastDeletion(balancerTable)
	unexplained := gone.After(north.Ends) && gone.After(north.LastDeletion(balancerTable).Add(evidence.Together))
	return unexplained && len(copied) < len(rows), nil
}
