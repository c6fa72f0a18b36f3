package ovsdb

import (
	"maps"
	"slices"
)

// Only returns the rows of s that some of its queries would have selected alone.
func (s *Snapshot) Only(queries []Query) *Snapshot {
	fewer := *s
	fewer.tables = map[string]*table{}
	for name, t := range s.tables {
		asked := slices.DeleteFunc(slices.Clone(queries), func(q Query) bool { return q.Table != name })
		if len(asked) == 0 {
			continue
		}
		if slices.ContainsFunc(asked, func(q Query) bool { return len(q.Where) == 0 }) {
			fewer.tables[name] = t
			continue
		}
		some := &table{columns: t.columns}
		for _, row := range t.rows {
			if slices.ContainsFunc(asked, func(q Query) bool { return row.Meets(q.Where) }) {
				some.rows = append(some.rows, row)
			}
		}
		fewer.tables[name] = some
	}
	return &fewer
}

// Tables returns some of s's.
func (s *Snapshot) Tables(names ...string) *Snapshot {
	fewer := *s
	fewer.tables = maps.Clone(s.tables)
	maps.DeleteFunc(fewer.tables, func(name string, _ *table) bool { return !slices.Contains(names, name) })
	return &fewer
}

// Version is the column, which no schema names, that changes whenever its row does.
const Version = "_version"

// WithoutVersions drops that column from s itself, where it is a table's last.
func (s *Snapshot) WithoutVersions() *Snapshot {
	for _, t := range s.tables {
		if last := len(t.columns) - 1; last >= 0 && t.columns[last].name == Version {
			t.columns = t.columns[:last]
			for i := range t.rows {
				t.rows[i].table, t.rows[i].values = t, t.rows[i].values[:last]
			}
		}
	}
	return s
}
