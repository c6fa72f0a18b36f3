package libclient

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"

	"github.com/ovn-org/libovsdb/client"
	libovsdb "github.com/ovn-org/libovsdb/ovsdb"

	"github.com/ovnverify/ovnverify/internal/ovsdb"
)

func transact(ctx context.Context, conn client.Client, plan *ovsdb.Plan) (*ovsdb.Snapshot, error) {
	if len(conn.Schema().Tables) == 0 {
		return nil, client.ErrNotConnected // libovsdb forgets the schema with the connection
	}
	operations, err := operationsFor(plan, plan.Queries)
	if err != nil {
		return nil, err
	}
	selects, err := splitByCommonValues(ctx, conn, plan.Queries, operations)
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
	rows := map[string][]ovsdb.Row{}
	for i, p := range selects {
		if table := p.operation.Table; !p.census {
			rows[table] = appendRows(rows[table], plan, p, results[i].Rows)
		}
	}
	return plan.Finish(rows), nil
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
			return nil, fmt.Errorf("the server refused: %.200q", result.Error+": "+result.Details)
		}
	}
	if len(results) != len(operations) {
		return nil, fmt.Errorf("the server answered %d of %d queries", len(results), len(operations))
	}
	return results, nil
}

// appendRows converts the answer to one select.
func appendRows(rows []ovsdb.Row, plan *ovsdb.Plan, asked subselect, answer []libovsdb.Row) []ovsdb.Row {
	table := asked.operation.Table
	columns := plan.Columns(table)
	template := make([][]string, len(columns))
	for i, name := range columns {
		if value, ok := asked.common[name]; ok {
			template[i] = convertDatum(value)
		}
	}
	rows = slices.Grow(rows, len(answer))
	previous := template
	for i, from := range answer {
		values := slices.Clone(template)
		for k, name := range columns {
			if value, ok := from[name]; ok {
				values[k] = convertDatum(value)
				share(values[k], previous[k])
			}
		}
		rows, previous = append(rows, plan.NewRow(table, convertAtom(from["_uuid"]), values)), values
		answer[i] = nil // libovsdb's rows are several times the size of ours
	}
	return rows
}

// share frees the atoms that a neighbour has too, such as a map's keys.
func share(atoms, neighbour []string) {
	for i := range min(len(atoms), len(neighbour)) {
		if atoms[i] == neighbour[i] {
			atoms[i] = neighbour[i]
		}
	}
}

func operationsFor(plan *ovsdb.Plan, queries []ovsdb.Query) ([]libovsdb.Operation, error) {
	operations := make([]libovsdb.Operation, len(queries))
	for i, q := range queries {
		if err := json.Unmarshal(plan.Operation(q), &operations[i]); err != nil {
			return nil, err
		}
	}
	return operations, nil
}

// convertDatum and convertAtom take any because libovsdb's rows hold it.
func convertDatum(value any) []string {
	switch value := value.(type) {
	case libovsdb.OvsSet:
		d := slices.Grow([]string(nil), len(value.GoSet))
		for _, member := range value.GoSet {
			d = append(d, convertAtom(member))
		}
		slices.Sort(d)
		return d
	case libovsdb.OvsMap:
		var room [8]ovsdb.Pair
		pairs := room[:0]
		for k, v := range value.GoMap {
			pairs = append(pairs, ovsdb.Pair{Key: convertAtom(k), Value: convertAtom(v)})
		}
		return ovsdb.MapAtoms(pairs)
	}
	return []string{convertAtom(value)}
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
