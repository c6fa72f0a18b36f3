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
	results, err := conn.Transact(ctx, s.operations(queries)...)
	if err != nil {
		return nil, err
	}
	for _, result := range results {
		if result.Error != "" {
			return nil, fmt.Errorf("the server refused: %q: %q", result.Error, result.Details)
		}
	}
	if len(results) != len(queries) {
		return nil, fmt.Errorf("the server answered %d of %d queries", len(results), len(queries))
	}
	for i, result := range results {
		t := s.tables[queries[i].Table]
		t.rows = slices.Grow(t.rows, len(result.Rows))
		for j, from := range result.Rows {
			row := t.newRow(convertAtom(from["_uuid"]))
			for k, c := range t.columns {
				row.values[k] = convertDatum(from[c.name])
			}
			t.rows = append(t.rows, row)
			result.Rows[j] = nil // libovsdb's rows are several times the size of ours
		}
	}
	return s.finish(), nil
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
				condition.Function, condition.Value = libovsdb.ConditionIncludes, libovsdb.OvsMap{GoMap: map[any]any{c.Key: c.Value}}
			} else if t.columns[t.columnIndex(c.Column)].key == libovsdb.TypeBoolean {
				condition.Value = c.Value == "true"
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
				converted.key, converted.optional, converted.many = kind.Key.Type, kind.Min() == 0, kind.Max() != 1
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
