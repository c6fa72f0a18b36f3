package tables_test

import (
	"bytes"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/evidence/saved"
	"github.com/ovnverify/ovnverify/internal/ovsdb"
	"github.com/ovnverify/ovnverify/internal/ovsdb/tables"
	"github.com/ovnverify/ovnverify/internal/test/fixture"
)

func TestFlowsOfSomeLoadBalancers(t *testing.T) {
	bundle, err := saved.Open(t.Context(), []string{fixture.Capture()})
	require.NoError(t, err)
	node, err := bundle.Choose(t.Context(), "")
	require.NoError(t, err)
	e, err := node.Load(t.Context(), "", evidence.Request{})
	require.NoError(t, err)
	var file bytes.Buffer
	require.NoError(t, e.Southbound.WriteFile(&file))
	selector := tables.Selector(func(queries []ovsdb.Query) (*ovsdb.Snapshot, error) {
		return ovsdb.ReadFile(bytes.NewReader(file.Bytes()), tables.SouthboundDB, queries)
	})

	uuid := e.Intent.LoadBalancers[0].UUID
	some, all, err := selector.Flows(false, []string{uuid})
	require.NoError(t, err)
	assert.False(t, all)
	require.NotEmpty(t, some.Rows("Logical_Flow"))
	for _, row := range some.Rows("Logical_Flow") {
		assert.Equal(t, tables.Hint(uuid), row.Get("external_ids", "stage-hint"))
	}

	// The flows that the second select would find are gone by then.
	selects := 0
	changing := tables.Selector(func(queries []ovsdb.Query) (*ovsdb.Snapshot, error) {
		selects++
		if selects > 1 {
			queries = slices.DeleteFunc(queries, func(q ovsdb.Query) bool { return q.Table == "Logical_Flow" })
		}
		return selector(queries)
	})
	left, _, err := changing.Flows(false, []string{uuid})
	require.NoError(t, err)
	assert.Less(t, len(left.Rows("Logical_Flow")), len(some.Rows("Logical_Flow")))
	assert.NotEmpty(t, left.Rows("Datapath_Binding"))

	every, all, err := selector.Flows(false, []string{uuid, "00000000-no-flow-names-it"})
	require.NoError(t, err)
	assert.True(t, all)
	assert.Greater(t, len(every.Rows("Logical_Flow")), len(some.Rows("Logical_Flow")))
}
