package ovsdb

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
)

// A select spells out every column of every row, and that is most of what it costs the server. A monitor's first
// reply leaves out the empty ones, and takes less than half the time for ports. So a Sparse table that is wanted whole
// is monitored, for the length of one transaction. The server sends what changes meanwhile before
// that transaction's reply, so all the rows are still those of one moment.

// A sparseTable is such a table's rows, by UUID, as far as they have arrived.
type sparseTable struct {
	name  string
	table *table
	rows  map[string]Row
	seen  *interner
}

// takeSparse returns the first such table, or nil, and the queries that are left for transactions.
func (s *Snapshot) takeSparse(queries []Query) (*sparseTable, []Query) {
	i := slices.IndexFunc(queries, func(q Query) bool { return q.Sparse && len(q.Where) == 0 })
	if i < 0 {
		return nil, queries
	}
	name := queries[i].Table
	sparse := &sparseTable{name: name, table: s.tables[name], rows: map[string]Row{}, seen: newInterner()}
	return sparse, slices.Delete(slices.Clone(queries), i, i+1)
}

// request returns the parameters of monitor_cond.
func (t *sparseTable) request(p *Plan) []byte {
	columns, _ := json.Marshal(p.Columns(t.name)) // they are strings
	return fmt.Appendf(nil, `[%q,0,{%q:[{"columns":%s}]}]`, p.empty.Database, t.name, columns)
}

// apply reads the <table-updates2> of ovsdb-server(7).
func (t *sparseTable) apply(in *scanner) {
	for range in.members { // the one table
		for name := range in.members {
			uuid := string(name)
			for event := range in.members {
				row, existed := t.rows[uuid]
				isDiff := string(event) == "modify"
				switch {
				case string(event) == "delete":
					in.value()
					delete(t.rows, uuid)
					continue
				case !existed || !isDiff:
					row = t.table.newRow(uuid)
					t.rows[uuid] = row
				}
				t.seen.update(&row, in, isDiff)
			}
		}
	}
}

// finish gives the table its rows.
func (t *sparseTable) finish() {
	t.table.rows = slices.AppendSeq(make([]Row, 0, len(t.rows)), maps.Values(t.rows))
}
