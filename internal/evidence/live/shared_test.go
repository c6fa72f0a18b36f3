package live

import (
	"bytes"
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify/internal/errs"
	"github.com/ovnverify/ovnverify/internal/evidence/recent"
	"github.com/ovnverify/ovnverify/internal/ovsdb"
	"github.com/ovnverify/ovnverify/internal/ovsdb/tables"
	"github.com/ovnverify/ovnverify/internal/test/fixture"
)

// A countingConn answers from a database file, and counts the costly reads.
type countingConn struct {
	file    []byte
	reads   int
	failure error
}

func (c *countingConn) Select(_ context.Context, queries []ovsdb.Query) (*ovsdb.Snapshot, error) {
	if len(queries) > 1 {
		c.reads++
		if c.failure != nil {
			return nil, c.failure
		}
	}
	return ovsdb.ReadFile(bytes.NewReader(c.file), tables.NorthboundDB, queries)
}

func TestNodesShareOnlyAFreshAndWholeRead(t *testing.T) {
	conn := &countingConn{file: fixture.Members(t, fixture.Capture())["ovnnb_db.db"]}
	var shared Shared
	read := func(address string, notBefore time.Time) error {
		_, err := shared.selectOnce(t.Context(), conn, tables.NorthboundDB, address, tables.Northbound(""), recent.Terms{After: notBefore})
		return err
	}
	require.NoError(t, read("central", time.Time{}))
	require.NoError(t, read("central", time.Time{}))
	assert.Equal(t, 1, conn.reads, "a second node")
	require.NoError(t, read("central", time.Now()))
	assert.Equal(t, 2, conn.reads, "a second sample")

	conn.failure = errs.ErrUnavailable
	require.ErrorIs(t, read("other", time.Time{}), errs.ErrUnavailable)
	conn.failure = nil
	require.NoError(t, read("other", time.Time{}))
	assert.Equal(t, 4, conn.reads, "one node's failure is not the next one's")
}
