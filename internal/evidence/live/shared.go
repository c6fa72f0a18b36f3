package live

import (
	"context"
	"fmt"
	"sync"

	"github.com/ovnverify/ovnverify/internal/evidence/exec"
	"github.com/ovnverify/ovnverify/internal/evidence/recent"
	"github.com/ovnverify/ovnverify/internal/ovsdb"
	"github.com/ovnverify/ovnverify/internal/ovsdb/tables"
)

// Shared lets the nodes of a cluster share reads of its central databases. It
// keeps only the latest read of each kind, so that nodes with databases of
// their own cost no memory once they are done.
type Shared struct {
	reads sync.Map // of *recent.Value[*ovsdb.Snapshot], by database and queries
}

// selectOnce reuses another node's read of the same database, on the terms of [recent.Terms].
func (s *Shared) selectOnce(
	ctx context.Context, server ovsdb.Selector, database, address string, queries []ovsdb.Query, terms recent.Terms,
) (*ovsdb.Snapshot, error) {
	// The address alone does not tell: with interconnect, every node has its
	// own database at the same path.
	global := tables.Identity(database)
	identity, err := server.Select(ctx, []ovsdb.Query{global})
	if err != nil {
		return nil, err
	}
	rows := identity.Rows(global.Table)
	if len(rows) == 0 {
		return server.Select(ctx, queries)
	}
	terms.Server = address + " " + rows[0].UUID
	stored, _ := s.reads.LoadOrStore(fmt.Sprint(database, queries), &recent.Value[*ovsdb.Snapshot]{})
	latest, _ := stored.(*recent.Value[*ovsdb.Snapshot])
	resume := exec.StepAside(ctx) // this node's other readers need not wait for another node
	defer resume()
	return latest.Get(ctx, terms, func() (*ovsdb.Snapshot, error) {
		resume()
		return server.Select(ctx, queries)
	})
}
