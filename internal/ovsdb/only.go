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
