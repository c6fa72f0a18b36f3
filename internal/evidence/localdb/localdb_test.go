package localdb_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/evidence/localdb"
	"github.com/ovnverify/ovnverify/internal/evidence/saved"
	"github.com/ovnverify/ovnverify/internal/test/fixture"
)

const listing = `_uuid               : 0b6a5c55-5a0c-4a58-9d3e-1d0f7c1f6a11
external_ids        : {hostname=worker-1, ovn-bridge-second=br-second, ovn-remote="ssl:10.0.0.1:6642,ssl:10.0.0.2:6642", system-id="first"}
other_config        : {hostname=other}
`

func TestListing(t *testing.T) {
	assert.True(t, localdb.SniffListing([]byte(listing)))
	assert.False(t, localdb.SniffListing([]byte("_uuid : 1\nexternal_ids : {iface-id=pod}\n")))
	db, err := localdb.ParseListing(strings.NewReader(listing))
	require.NoError(t, err)
	assert.Equal(t, "first", db.Chassis())
	assert.Equal(t, "worker-1", db.Hostname())
	assert.Equal(t, "ssl:10.0.0.1:6642,ssl:10.0.0.2:6642", db.Southbound(""))
	assert.Equal(t, "br-int", db.Bridge(""))
	assert.Equal(t, "br-second", db.Bridge("second"))
	assert.Nil(t, db.Bridges())
	assert.Nil(t, db.Interfaces("br-int"))
}

func TestDatabase(t *testing.T) {
	files, err := saved.Open(t.Context(), []string{fixture.Capture()})
	require.NoError(t, err)
	node, err := files.Choose(t.Context(), "")
	require.NoError(t, err)
	e, err := node.Load(t.Context(), "", evidence.Request{})
	require.NoError(t, err)

	db := e.Local
	assert.Equal(t, "node1", db.Chassis())
	assert.Equal(t, []string{"br-int"}, db.Bridges())
	var ports []string
	for _, iface := range db.Interfaces("br-int") {
		ports = append(ports, iface.LogicalPort)
		assert.Positive(t, iface.Number)
	}
	assert.ElementsMatch(t, []string{"pod0", "pod1"}, ports)
	assert.Empty(t, db.Interfaces("br-ex"))
}
