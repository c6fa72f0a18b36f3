package tables

import (
	"maps"
	"slices"

	"github.com/ovnverify/ovnverify/internal/ovsdb"
)

// Each query costs the server a scan of the table, so beyond these many,
// asking for all flows is kinder.
const mostBalancers, mostMatches = 8, 24

var flowScopes = []ovsdb.Query{datapaths, query("Logical_DP_Group", "datapaths")}

// LogicalFlows selects all flows that can bear on a VIP.
func LogicalFlows() []ovsdb.Query {
	flows := where(logicalFlows, slices.Insert(outside(BulkStages), 0, ingress)...)
	flows.Bulk = true
	return append(slices.Clone(flowScopes), flows)
}

// Hint is how a logical flow names the northbound row that it was made from.
func Hint(uuid string) string { return uuid[:min(8, len(uuid))] }

// A Selector runs queries against the southbound database.
type Selector func([]ovsdb.Query) (*ovsdb.Snapshot, error)

// Flows selects [LogicalFlows], or else those of some load balancers, named by
// UUID, with their rivals: those with the same match, of which the bridge can
// hold only one. It selects all, and says so, where that is cheaper or the only
// way to know. The queries withAll then go in the same request.
func (sel Selector) Flows(
	wantAll bool, balancers []string, withAll ...ovsdb.Query,
) (s *ovsdb.Snapshot, all bool, err error) {
	everything := func() (*ovsdb.Snapshot, bool, error) {
		s, err := sel(append(LogicalFlows(), withAll...))
		return s, true, err
	}
	if wantAll || len(balancers) > mostBalancers {
		return everything()
	}
	var queries []ovsdb.Query
	unseen := map[string]bool{}
	for _, uuid := range balancers {
		unseen[Hint(uuid)] = true
		queries = append(queries,
			where(logicalFlows, ovsdb.Condition{Column: "external_ids", Key: "stage-hint", Value: Hint(uuid)}))
	}
	s, err = sel(queries)
	if err != nil {
		return nil, false, err
	}
	matches := map[string]bool{}
	for _, row := range s.Rows("Logical_Flow") {
		delete(unseen, row.Get("external_ids", "stage-hint"))
		if stage := row.Get("external_ids", "stage-name"); stage == SwitchBalancer || stage == RouterBalancer {
			matches[row.String("match")] = true
		}
	}
	// A flow that serves several load balancers names only one of them.
	if len(unseen) > 0 || len(matches) > mostMatches {
		return everything()
	}
	s, err = sel.withRivals(s, slices.Sorted(maps.Keys(matches)))
	return s, false, err
}

// withRivals adds the flows' scopes, and all flows that have one of the matches.
// Those come from one transaction, so that a flow is never its successor's rival.
func (sel Selector) withRivals(own *ovsdb.Snapshot, matches []string) (*ovsdb.Snapshot, error) {
	queries := slices.Clone(flowScopes)
	var otherMatch []ovsdb.Condition
	for _, match := range matches {
		queries = append(queries, where(logicalFlows, ovsdb.Condition{Column: "match", Value: match}))
		otherMatch = append(otherMatch, ovsdb.Condition{Column: "match", Value: match, Not: true})
	}
	rivals, err := sel(queries)
	if err != nil {
		return nil, err
	}
	return own.Only([]ovsdb.Query{where(logicalFlows, otherMatch...)}).With(rivals), nil
}
