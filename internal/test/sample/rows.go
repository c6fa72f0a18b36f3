package sample

import (
	"bytes"
	"crypto/sha1" //nolint:gosec // the file format has it
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify/internal/ovsdb"
)

// A row has a value for each "column", or "column:key" of a map. "|" separates the members of a set.
type row map[string]string

// set applies words of the form COLUMN=VALUE. An empty value clears the column.
func (r row) set(words ...string) row {
	for _, word := range words {
		column, value, _ := strings.Cut(word, "=")
		if r[column] = strings.Trim(value, `"`); r[column] == "" {
			delete(r, column)
		}
	}
	return r
}

// A database has the rows of each table. A row's UUID is in its column "_uuid".
type database map[string][]row

// snapshot reads db back from a file in which every column is a set or a map of strings.
func (db database) snapshot(tb testing.TB, name string) *ovsdb.Snapshot {
	type object = map[string]any
	schema, data := object{}, object{}
	var queries []ovsdb.Query
	for table, rows := range db {
		columns, encoded := object{}, object{}
		for _, r := range rows {
			values, pairs := object{}, map[string][][2]string{}
			for field, value := range r {
				column, key, isMap := strings.Cut(field, ":")
				if column == "_uuid" {
					continue
				}
				kind := object{"key": "string", "min": 0, "max": "unlimited"}
				values[column] = []any{"set", strings.Split(value, "|")}
				if isMap {
					kind["value"], pairs[column] = "string", append(pairs[column], [2]string{key, value})
					values[column] = []any{"map", pairs[column]}
				}
				columns[column] = object{"type": kind}
			}
			encoded[r["_uuid"]] = values
		}
		schema[table], data[table] = object{"columns": columns}, encoded
		queries = append(queries, ovsdb.Query{Table: table, Columns: slices.Collect(maps.Keys(columns))})
	}

	var file bytes.Buffer
	for _, record := range []object{{"name": name, "tables": schema}, data} {
		body, err := json.Marshal(record)
		require.NoError(tb, err)
		body = append(body, '\n')
		fmt.Fprintf(&file, "OVSDB JSON %d %x\n%s", len(body), sha1.Sum(body), body) //nolint:gosec // as above
	}
	s, err := ovsdb.ReadFile(&file, name, queries)
	require.NoError(tb, err)
	return s
}
