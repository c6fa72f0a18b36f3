package ovsdb

import (
	"encoding/json"
	"maps"
	"slices"
)

// A Plan is some queries as one database can answer them. It makes the request, and the snapshot from the answer.
type Plan struct {
	// Queries are those that are worth asking.
	Queries []Query
	// empty has the tables and their columns.
	empty *Snapshot
}

// NewPlan fits queries to a schema, which is in RFC 7047's JSON.
func NewPlan(schemaText []byte, database string, queries []Query) *Plan {
	return parseSchema(schemaText).newPlan(database, queries)
}

func (sch schema) newPlan(database string, queries []Query) *Plan {
	empty, possible := sch.plan(database, queries)
	return &Plan{possible, empty}
}

// Tables returns the names of those that the database has, in order.
func (p *Plan) Tables() []string { return slices.Sorted(maps.Keys(p.empty.tables)) }

// Columns returns the names of a table's, in the order of a row's values.
func (p *Plan) Columns(table string) (names []string) {
	for _, c := range p.empty.tables[table].columns {
		names = append(names, c.name)
	}
	return names
}

// NewRow makes one from each column's atoms, as text. A set's are sorted, and a map's come from [MapAtoms].
func (p *Plan) NewRow(table, uuid string, values [][]string) Row {
	return Row{uuid, p.empty.tables[table], values}
}

// Snapshot returns the answer that has these rows, by table. They must be sorted by UUID, and not change afterwards.
func (p *Plan) Snapshot(rows map[string][]Row) *Snapshot {
	s := *p.empty
	s.tables = map[string]*table{}
	for name, t := range p.empty.tables {
		s.tables[name] = &table{columns: t.columns, rows: rows[name]}
	}
	return &s
}

// Finish is Snapshot for rows in any order, of which some may be there twice.
func (p *Plan) Finish(rows map[string][]Row) *Snapshot { return p.Snapshot(rows).finish() }

// A selection is RFC 7047's select operation.
type selection struct {
	Op      string   `json:"op"`
	Table   string   `json:"table"`
	Where   [][3]any `json:"where"`
	Columns []string `json:"columns"`
}

// Operation returns the select for one of the Queries, in RFC 7047's JSON.
func (p *Plan) Operation(q Query) json.RawMessage {
	t := p.empty.tables[q.Table]
	op := selection{"select", q.Table, [][3]any{}, append([]string{"_uuid"}, p.Columns(q.Table)...)}
	for _, c := range q.Where {
		op.Where = append(op.Where, c.notation(t.columns[t.columnIndex(c.Column)]))
	}
	text, _ := json.Marshal(op) // it has only strings and booleans
	return text
}

func (c Condition) notation(of column) [3]any {
	function, opposite := "==", "!="
	var value any = c.Value
	switch {
	case c.Key != "":
		function, opposite = "includes", "excludes"
		value = []any{"map", [][]string{{c.Key, c.Value}}}
	case of.key == "boolean":
		value = c.Value == "true"
	case of.key == "uuid":
		value = []string{"uuid", c.Value}
	}
	if c.Not {
		function = opposite
	}
	return [3]any{c.Column, function, value}
}

// request returns the parameters of a transaction that has some of the Queries.
func (p *Plan) request(queries []Query) []byte {
	text := appendString([]byte("["), p.empty.Database)
	for _, q := range queries {
		text = append(append(text, ','), p.Operation(q)...)
	}
	return append(text, ']')
}

// transactions divides queries so that none holds the server for many long
// scans: it serves no other client meanwhile.
func transactions(queries []Query) (batches [][]Query) {
	const mostScans = 16
	start, scans := 0, 0
	for i, q := range queries {
		if q.Bulk && len(q.Where) > 0 {
			scans++
		}
		if scans == mostScans || i == len(queries)-1 {
			batches = append(batches, queries[start:i+1])
			start, scans = i+1, 0
		}
	}
	return batches
}
