package libclient

import (
	"cmp"
	"maps"
	"slices"

	"github.com/ovn-org/libovsdb/model"

	"github.com/ovnverify/ovnverify/internal/ovsdb"
)

// A replica follows one table of libovsdb's cache. The cache replaces a row's
// struct whenever the row changes, so comparing pointers finds every change.
// Its events would not do: they are dropped in a burst.
type replica struct {
	name    string
	queries []ovsdb.Query
	plan    *ovsdb.Plan
	columns int
	cached  map[string]model.Model
	// rows are sorted, and never changed in place.
	rows []ovsdb.Row
}

// replace takes the cache's rows, and returns how the selected ones changed.
func (r *replica) replace(cached map[string]model.Model) (changes []ovsdb.Change) {
	note := func(uuid string) {
		c := ovsdb.Change{Table: r.name}
		if i, ok := slices.BinarySearchFunc(r.rows, uuid, hasUUID); ok {
			c.Old = r.rows[i]
		}
		if m := cached[uuid]; m != nil {
			row := r.rowOf(m)
			if slices.ContainsFunc(r.queries, func(q ovsdb.Query) bool { return row.Meets(q.Where) }) {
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
	slices.SortFunc(changes, func(a, b ovsdb.Change) int { return cmp.Compare(a.UUID(), b.UUID()) })
	r.cached, r.rows = cached, merge(r.rows, changes)
	return changes
}

func hasUUID(row ovsdb.Row, uuid string) int { return cmp.Compare(row.UUID, uuid) }

// merge returns rows with the changes. Both are sorted.
func merge(rows []ovsdb.Row, changes []ovsdb.Change) []ovsdb.Row {
	merged := make([]ovsdb.Row, 0, len(rows)+len(changes))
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
