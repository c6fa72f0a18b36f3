package ovsdb

import (
	"cmp"
	"slices"
	"time"
)

// A Change is a row before and after. Old has no UUID if the row is new, and
// New has none if it is gone.
type Change struct {
	Table    string
	Old, New Row
	// At is when the server last reported the row.
	At time.Time
}

// UUID is the row's.
func (c Change) UUID() string { return cmp.Or(c.New.UUID, c.Old.UUID) }

// Columns returns those whose value changed.
func (c Change) Columns() (names []string) {
	for _, column := range cmp.Or(c.New.table, c.Old.table).columns {
		if !slices.Equal(c.Old.Strings(column.name), c.New.Strings(column.name)) {
			names = append(names, column.name)
		}
	}
	return names
}

// A Revision is a snapshot, what had been decoded from the one before it, and what changed between the two.
type Revision[T any] struct {
	*Snapshot
	Earlier T
	Changes []Change
}
