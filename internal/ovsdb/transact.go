package ovsdb

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/ovn-org/libovsdb/client"
	libovsdb "github.com/ovn-org/libovsdb/ovsdb"
)

func transact(ctx context.Context, conn client.Client, database string, queries []Query) (*Snapshot, error) {
	sch := convertSchema(conn.Schema())
	if len(sch) == 0 {
		return nil, client.ErrNotConnected // libovsdb forgets the schema with the connection
	}
	s, queries := sch.plan(database, queries)
	operations := s.operations(queries)
	selects, err := splitByCommonValues(ctx, conn, queries, operations)
	if err != nil {
		return nil, err
	}
	results, err := runSelects(ctx, conn, selects)
	if err == nil && !coversAllRows(selects, results) {
		selects = unsplit(operations) // a row with new values came between the two transactions
		results, err = runSelects(ctx, conn, selects)
	}
	if err != nil {
		return nil, err
	}
	for i, p := range selects {
		if !p.census {
			s.tables[p.operation.Table].addRows(results[i].Rows, p.common)
		}
	}
	return s.finish(), nil
}

func runSelects(ctx context.Context, conn client.Client, selects []subselect) ([]libovsdb.OperationResult, error) {
	operations := make([]libovsdb.Operation, len(selects))
	for i, p := range selects {
		operations[i] = p.operation
	}
	results, err := conn.Transact(ctx, operations...)
	if err != nil {
		return nil, err
	}
	for _, result := range results {
		if result.Error != "" {
			return nil, refusal(result.Error + ": " + result.Details)
		}
	}
	if len(results) != len(operations) {
		return nil, fmt.Errorf("the server answered %d of %d queries", len(results), len(operations))
	}
	return results, nil
}

// addRows converts rows, which all share the values in common.
func (t *table) addRows(rows []libovsdb.Row, common libovsdb.Row) {
	template := t.newRow("")
	for i, c := range t.columns {
		if value, ok := common[c.name]; ok {
			template.values[i] = convertDatum(value)
		}
	}
	t.rows = slices.Grow(t.rows, len(rows))
	previous := template
	for i, from := range rows {
		row := Row{convertAtom(from["_uuid"]), t, slices.Clone(template.values)}
		for k, c := range t.columns {
			if value, ok := from[c.name]; ok {
				row.values[k] = convertDatum(value)
				row.values[k].shareWith(previous.values[k])
			}
		}
		t.rows, previous = append(t.rows, row), row
		rows[i] = nil // libovsdb's rows are several times the size of ours
	}
}

// shareWith frees the atoms that a neighbour has too, such as a map's keys.
func (d datum) shareWith(neighbour datum) {
	for i := range min(len(d), len(neighbour)) {
		if d[i] == neighbour[i] {
			d[i] = neighbour[i]
		}
	}
}

var opposite = map[libovsdb.ConditionFunction]libovsdb.ConditionFunction{
	libovsdb.ConditionEqual: libovsdb.ConditionNotEqual, libovsdb.ConditionIncludes: libovsdb.ConditionExcludes,
}

func (s *Snapshot) operations(queries []Query) []libovsdb.Operation {
	operations := make([]libovsdb.Operation, len(queries))
	for i, q := range queries {
		t := s.tables[q.Table]
		op := libovsdb.Operation{Op: libovsdb.OperationSelect, Table: q.Table, Columns: []string{"_uuid"}}
		for _, c := range t.columns {
			op.Columns = append(op.Columns, c.name)
		}
		for _, c := range q.Where {
			condition := libovsdb.NewCondition(c.Column, libovsdb.ConditionEqual, c.Value)
			if c.Key != "" {
				condition.Function = libovsdb.ConditionIncludes
				condition.Value = libovsdb.OvsMap{GoMap: map[any]any{c.Key: c.Value}}
			} else if kind := t.columns[t.columnIndex(c.Column)].key; kind == libovsdb.TypeBoolean {
				condition.Value = c.Value == "true"
			} else if kind == libovsdb.TypeUUID {
				condition.Value = libovsdb.UUID{GoUUID: c.Value}
			}
			if c.Not {
				condition.Function = opposite[condition.Function]
			}
			op.Where = append(op.Where, condition)
		}
		operations[i] = op
	}
	return operations
}

func convertSchema(from libovsdb.DatabaseSchema) schema {
	sch := schema{}
	for name, t := range from.Tables {
		sch[name] = map[string]column{}
		for columnName, c := range t.Columns {
			converted := column{name: columnName, key: c.Type}
			if kind := c.TypeObj; kind != nil {
				converted.key = kind.Key.Type
				converted.optional, converted.many = kind.Min() == 0, kind.Max() != 1
				if kind.Value != nil {
					converted.value = kind.Value.Type
				}
			}
			sch[name][columnName] = converted
		}
	}
	return sch
}

// convertDatum and convertAtom take any because libovsdb's rows hold it.
func convertDatum(value any) datum {
	switch value := value.(type) {
	case libovsdb.OvsSet:
		d := slices.Grow(datum(nil), len(value.GoSet))
		for _, member := range value.GoSet {
			d = append(d, convertAtom(member))
		}
		slices.Sort(d)
		return d
	case libovsdb.OvsMap:
		var room [8]pair
		pairs := room[:0]
		for k, v := range value.GoMap {
			pairs = append(pairs, pair{convertAtom(k), convertAtom(v)})
		}
		return mapDatum(pairs)
	}
	return datum{convertAtom(value)}
}

func convertAtom(value any) string {
	switch value := value.(type) {
	case string:
		return value
	case libovsdb.UUID:
		return value.GoUUID
	case float64:
		return strconv.FormatFloat(value, 'f', -1, 64)
	case bool:
		return strconv.FormatBool(value)
	}
	return ""
}
