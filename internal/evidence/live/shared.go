package live

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/ovnverify/ovnverify/internal/ovsdb"
	"github.com/ovnverify/ovnverify/internal/ovsdb/tables"
)

// Shared lets the nodes of a cluster share reads of its central databases. It
// keeps only the latest read of each kind, so that nodes with databases of
// their own cost no memory once they are done.
type Shared struct {
	mu     sync.Mutex
	latest map[string]*sharedRead // by database and queries
}

// oldestShared keeps the last nodes of a large cluster from being compared
// with the rows of minutes ago.
const oldestShared = 15 * time.Second

type sharedRead struct {
	server   string
	started  time.Time
	done     chan struct{}
	snapshot *ovsdb.Snapshot // nil if the read failed
}

// selectOnce reuses another node's read of the same database, unless that
// began before notBefore: a node that samples again needs newer rows. It
// waits for that read only so long, since the other node may hang.
func (s *Shared) selectOnce(
	ctx context.Context, conn ovsdb.Conn, address string, queries []ovsdb.Query, notBefore time.Time, patience time.Duration,
) (*ovsdb.Snapshot, error) {
	// The address alone does not tell: with interconnect, every node has its
	// own database at the same path.
	identity, err := conn.Select(ctx, tables.Identity())
	if err != nil {
		return nil, err
	}
	rows := append(identity.Rows("NB_Global"), identity.Rows("SB_Global")...)
	if len(rows) == 0 {
		return conn.Select(ctx, queries)
	}
	kind, server := fmt.Sprint(identity.Database, queries), address+" "+rows[0].UUID

	s.mu.Lock()
	read := s.latest[kind]
	reuse := read != nil && read.server == server && read.started.After(notBefore) && time.Since(read.started) < oldestShared
	if !reuse {
		read = &sharedRead{server: server, started: time.Now(), done: make(chan struct{})}
		if s.latest == nil {
			s.latest = map[string]*sharedRead{}
		}
		s.latest[kind] = read
	}
	s.mu.Unlock()

	if !reuse {
		defer close(read.done)
		read.snapshot, err = conn.Select(ctx, queries)
		return read.snapshot, err
	}
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-time.After(patience):
		return conn.Select(ctx, queries)
	case <-read.done:
	}
	if read.snapshot == nil { // the other node's trouble need not be this one's
		return s.selectOnce(ctx, conn, address, queries, read.started, patience)
	}
	return read.snapshot, nil
}
