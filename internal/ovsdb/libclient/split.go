package libclient

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/ovnverify/ovnverify/internal/ovsdb"
)

// The sets of switches, routers and groups are as long as the load balancers and the ports are many, and libovsdb
// is slow to decode them. So the other tables are streamed, in a transaction of their own. Both transactions select
// the _version of each row that holds load balancers, which shows whether they saw the same ones attached.

// ownTables are those that libovsdb reads.
var ownTables = []string{"Load_Balancer", "Load_Balancer_Health_Check"}

// selectApart returns nil, and no error, if such a row changed between the two.
func (s Server) selectApart(ctx context.Context, queries []ovsdb.Query) (*ovsdb.Snapshot, error) {
	var balancers, others, versions []ovsdb.Query
	for _, q := range queries {
		if slices.Contains(q.Columns, "load_balancer") {
			versions = append(versions, ovsdb.Query{Table: q.Table, Columns: []string{ovsdb.Version}})
		}
		if slices.Contains(ownTables, q.Table) {
			balancers = append(balancers, q)
		} else {
			others = append(others, q)
		}
	}
	var first, second *ovsdb.Snapshot
	readers, ctx := errgroup.WithContext(ctx)
	readers.Go(func() (err error) {
		first, err = s.selectByLibrary(ctx, slices.Concat(balancers, versions))
		return err
	})
	readers.Go(func() (err error) {
		second, err = s.Server.Select(ctx, slices.Concat(others, versions))
		return err
	})
	if err := readers.Wait(); err != nil {
		return nil, err
	}
	sameVersion := func(a, b ovsdb.Row) bool { return a.String(ovsdb.Version) == b.String(ovsdb.Version) }
	for _, q := range versions {
		if !slices.EqualFunc(first.Rows(q.Table), second.Rows(q.Table), sameVersion) {
			return nil, nil //nolint:nilnil // the caller reads again
		}
	}
	return second.WithoutVersions().With(first.Tables(ownTables...)), nil
}
