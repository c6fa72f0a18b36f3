package ovsdb

import "slices"

// Only returns the rows of s that some of its queries would have selected alone.
func (s *Snapshot) Only(queries []Query) *Snapshot {
	fewer := *s
	fewer.tables = map[string]*table{}
	for name, t := range s.tables {
		asked := slices.DeleteFunc(slices.Clone(queries), func(q Query) bool { return q.Table != name })
		if len(asked) == 0 {
			continue
		}
		fewer.tables[name] = &table{columns: t.columns, rows: slices.DeleteFunc(slices.Clone(t.rows), func(row Row) bool {
			return !slices.ContainsFunc(asked, func(q Query) bool { return row.meets(q.Where) })
		})}
	}
	return &fewer
}
