package tables

import "github.com/ovnverify/ovnverify/internal/ovsdb"

// Packed has the logical flows that queries select kept compressed, with all
// the columns that a capture has.
func Packed(queries []ovsdb.Query) []ovsdb.Query {
	for i, q := range queries {
		if q.Table == logicalFlows.Table {
			queries[i].Columns, queries[i].Bulk, queries[i].Pack = taggedFlows.Columns, true, true
		}
	}
	return queries
}

// OutsideVIPStages leaves out of queries most of what [LogicalFlows] selects.
func OutsideVIPStages(queries []ovsdb.Query) []ovsdb.Query {
	for i, q := range queries {
		for _, stage := range VIPStages {
			if other := stageIs(stage); q.Table == logicalFlows.Table {
				other.Not = true
				queries[i].Where = append(queries[i].Where, other)
			}
		}
	}
	return queries
}
