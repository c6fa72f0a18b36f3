package tables

import (
	"slices"

	"github.com/ovnverify/ovnverify/internal/ovsdb"
)

// WithTags gives the logical flows that queries select the column that an audit needs too.
func WithTags(queries []ovsdb.Query) []ovsdb.Query {
	for i, q := range queries {
		if q.Table == logicalFlows.Table {
			queries[i].Columns = taggedFlows.Columns
		}
	}
	return queries
}

// OutsideVIPStages leaves out of queries most of what [LogicalFlows] selects.
func OutsideVIPStages(queries []ovsdb.Query) []ovsdb.Query {
	for i, q := range queries {
		if q.Table == logicalFlows.Table {
			queries[i].Where = slices.Concat(q.Where, outside(VIPStages))
		}
	}
	return queries
}
