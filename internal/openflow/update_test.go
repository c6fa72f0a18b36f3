package openflow

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestWithLeavesTheOldBridgeAlone(t *testing.T) {
	flow := func(table uint8, datapath uint64, actions ...Action) *Flow {
		var match MatchBuilder
		match.Add(Metadata, Uint(datapath), Ones(64))
		return &Flow{Table: table, Match: match.Build(), Actions: actions}
	}
	kept, replaced, removed := flow(1, 1), flow(2, 1), flow(2, 2)
	old := NewBridge()
	for _, f := range []*Flow{kept, replaced, removed} {
		old.Add(f)
	}
	assert.True(t, old.HasMetadata(1, 1) && old.HasMetadata(2, 2))

	replacement := flow(2, 1, Resubmit(3))
	next, gone := old.With(map[FlowID]Update{replacement.ID(): {Flow: replacement}, removed.ID(): {Flow: flow(2, 2), Removed: true}})
	assert.Equal(t, []*Flow{replaced, removed}, gone)
	assert.Equal(t, []*Flow{replacement}, next.Tables[2])
	assert.True(t, next.HasMetadata(1, 1))
	assert.False(t, next.HasMetadata(2, 2))
	assert.Equal(t, []*Flow{replaced, removed}, old.Tables[2])
	assert.True(t, old.HasMetadata(2, 2))
}
