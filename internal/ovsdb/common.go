package ovsdb

import (
	"context"
	"reflect"
	"slices"

	"github.com/ovn-org/libovsdb/client"
	libovsdb "github.com/ovn-org/libovsdb/ovsdb"
)

// libovsdb decodes every set and map three times over, which is most of the
// cost of a check. But 25,000 load balancers have only a few combinations of
// options, and a select without _uuid returns each combination once. So a
// census asks for those, and the rows are then selected class by class,
// without the columns that their class fixes.

// mostClasses bounds the scans that this costs the server.
const mostClasses = 24

// A part is one select of a transaction.
type part struct {
	operation libovsdb.Operation
	common    libovsdb.Row // the values that all its rows have
	census    bool
}

func wholeParts(operations []libovsdb.Operation) []part {
	parts := make([]part, len(operations))
	for i, op := range operations {
		parts[i].operation = op
	}
	return parts
}

func splitByCommonValues(
	ctx context.Context, conn client.Client, queries []Query, operations []libovsdb.Operation,
) ([]part, error) {
	var parts []part
	for i, op := range operations {
		isCommon := func(column string) bool { return slices.Contains(queries[i].Common, column) }
		census := part{operation: op, census: true}
		census.operation.Columns = slices.DeleteFunc(slices.Clone(op.Columns), func(column string) bool {
			return !isCommon(column)
		})
		if len(census.operation.Columns) == 0 {
			parts = append(parts, part{operation: op})
			continue
		}
		results, err := selectParts(ctx, conn, []part{census})
		if err != nil {
			return nil, err
		}
		if len(results[0].Rows) > mostClasses {
			parts = append(parts, part{operation: op})
			continue
		}
		for _, values := range results[0].Rows {
			class := op
			class.Columns, class.Where = slices.DeleteFunc(slices.Clone(op.Columns), isCommon), slices.Clone(op.Where)
			for column, value := range values {
				class.Where = append(class.Where, libovsdb.NewCondition(column, libovsdb.ConditionEqual, value))
			}
			parts = append(parts, part{operation: class, common: values})
		}
		parts = append(parts, census)
	}
	return parts, nil
}

// coversAllRows checks the census, repeated in the same transaction as the
// rows, against the classes that were asked for.
func coversAllRows(parts []part, results []libovsdb.OperationResult) bool {
	for i, census := range parts {
		for _, values := range results[i].Rows {
			if !census.census {
				break
			}
			if !slices.ContainsFunc(parts, func(p part) bool { return reflect.DeepEqual(p.common, values) }) {
				return false
			}
		}
	}
	return true
}
