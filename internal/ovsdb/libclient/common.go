package libclient

import (
	"context"
	"reflect"
	"slices"

	"github.com/ovn-org/libovsdb/client"
	libovsdb "github.com/ovn-org/libovsdb/ovsdb"

	"github.com/ovnverify/ovnverify/internal/ovsdb"
)

// libovsdb decodes every set and map three times over, which is most of the
// cost of a check. But 25,000 load balancers have only a few combinations of
// options, and a select without _uuid returns each combination once. So a
// first select, the census, asks for those. The rows of each combination, a
// class, are then selected without the columns that it fixes.

// mostClasses bounds the scans that this costs the server.
const mostClasses = 24

// A subselect is one select of a transaction.
type subselect struct {
	operation libovsdb.Operation
	common    libovsdb.Row // the values that all its rows have
	census    bool
}

func unsplit(operations []libovsdb.Operation) []subselect {
	selects := make([]subselect, len(operations))
	for i, op := range operations {
		selects[i].operation = op
	}
	return selects
}

func splitByCommonValues(
	ctx context.Context, conn client.Client, queries []ovsdb.Query, operations []libovsdb.Operation,
) ([]subselect, error) {
	var selects []subselect
	for i, op := range operations {
		isCommon := func(column string) bool { return slices.Contains(queries[i].Common, column) }
		census := subselect{operation: op, census: true}
		census.operation.Columns = slices.DeleteFunc(slices.Clone(op.Columns), func(column string) bool {
			return !isCommon(column)
		})
		if len(census.operation.Columns) == 0 {
			selects = append(selects, subselect{operation: op})
			continue
		}
		results, err := runSelects(ctx, conn, []subselect{census})
		if err != nil {
			return nil, err
		}
		if len(results[0].Rows) > mostClasses {
			selects = append(selects, subselect{operation: op})
			continue
		}
		for _, values := range results[0].Rows {
			class := op
			class.Columns, class.Where = slices.DeleteFunc(slices.Clone(op.Columns), isCommon), slices.Clone(op.Where)
			for column, value := range values {
				class.Where = append(class.Where, libovsdb.NewCondition(column, libovsdb.ConditionEqual, value))
			}
			selects = append(selects, subselect{operation: class, common: values})
		}
		selects = append(selects, census)
	}
	return selects, nil
}

// coversAllRows checks the census, repeated in the same transaction as the
// rows, against the classes that were asked for.
func coversAllRows(selects []subselect, results []libovsdb.OperationResult) bool {
	for i, census := range selects {
		for _, values := range results[i].Rows {
			if !census.census {
				break
			}
			if !slices.ContainsFunc(selects, func(p subselect) bool { return reflect.DeepEqual(p.common, values) }) {
				return false
			}
		}
	}
	return true
}
