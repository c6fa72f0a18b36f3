package ovsdb

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/ovn-org/libovsdb/model"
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

// A replica follows one table of libovsdb's cache. The cache replaces a row's
// struct whenever the row changes, so comparing pointers finds every change.
// Its events would not do: they are dropped in a burst.
type replica struct {
	name    string
	queries []Query
	// layout has the columns, and no rows that a Row could keep alive.
	layout *table
	cached map[string]model.Model
	// rows are sorted, and never changed in place.
	rows []Row
}

// replace takes the cache's rows, and returns how the selected ones changed.
func (r *replica) replace(cached map[string]model.Model) (changes []Change) {
	note := func(uuid string) {
		c := Change{Table: r.name}
		if i, ok := slices.BinarySearchFunc(r.rows, uuid, hasUUID); ok {
			c.Old = r.rows[i]
		}
		if m := cached[uuid]; m != nil {
			row := r.layout.rowOf(m)
			if slices.ContainsFunc(r.queries, func(q Query) bool { return row.meets(q.Where) }) {
				c.New = row
			}
		}
		switch {
		case c.Old.UUID != c.New.UUID, c.New.UUID != "" && len(c.Columns()) > 0:
			changes = append(changes, c)
		}
	}
	if maps.Equal(r.cached, cached) {
		return nil
	}
	for uuid, m := range cached {
		if r.cached[uuid] != m {
			note(uuid)
		}
	}
	for uuid := range r.cached {
		if cached[uuid] == nil {
			note(uuid)
		}
	}
	slices.SortFunc(changes, func(a, b Change) int { return cmp.Compare(a.UUID(), b.UUID()) })
	r.cached, r.rows = cached, merge(r.rows, changes)
	return changes
}

func hasUUID(row Row, uuid string) int { return cmp.Compare(row.UUID, uuid) }

// merge returns rows with the changes. Both are sorted.
func merge(rows []Row, changes []Change) []Row {
	merged := make([]Row, 0, len(rows)+len(changes))
	for _, c := range changes {
		i, replaces := slices.BinarySearchFunc(rows, c.UUID(), hasUUID)
		merged, rows = append(merged, rows[:i]...), rows[i:]
		if replaces {
			rows = rows[1:]
		}
		if c.New.UUID != "" {
			merged = append(merged, c.New)
		}
	}
	return append(merged, rows...)
}
