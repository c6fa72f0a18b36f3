package part

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/ovsdb/tables"
	"github.com/ovnverify/ovnverify/internal/paste"
)

func TestEveryRowIsWhole(t *testing.T) {
	var served evidence.Needs
	files := map[string]bool{}
	for _, p := range Table {
		if p.WriteEach != nil {
			assert.Empty(t, p.Files(&evidence.Evidence{}), "%s are absent from empty evidence", p.Name)
			served, files[string(p.Name)] = served|p.Needs, true
		}
		if p.File == "" {
			continue
		}
		assert.NotEqual(t, p.Database == "", p.Recognise == nil, "%s are recognised in one way", p.Name)
		assert.Equal(t, p.Database == "", p.Queries == nil, p.Name)
		assert.True(t, p.Needs.Has(p.Followed), p.Name)
		assert.Nil(t, p.Write(&evidence.Evidence{}), "%s are absent from empty evidence", p.Name)
		served, files[p.File] = served|p.Needs, true
	}
	assert.Len(t, files, len(Table)-1, "only the daemons have no file")
	assert.True(t, served.Has(evidence.Kubernetes<<1-1), "each need has a part")
}

func TestFilesAreKnownByWhatTheyHold(t *testing.T) {
	assert.Equal(t, []Name{Southbound}, In(Signs{Database: tables.SouthboundDB}))
	assert.Equal(t, []Name{Flows, Groups}, In(Signs{Dump: paste.Contents{Flows: true, Groups: true}}))
	assert.Equal(t, []Name{Kubernetes}, In(Signs{Head: []byte("$ kubectl get svc -o yaml\nkind: Service\n")}))
	assert.Empty(t, In(Signs{Head: []byte("kind: Event\n")}))
	assert.Empty(t, In(Signs{Database: "OVN_IC_Northbound"}))
}

func TestAnAuditLeavesOutTheLoadBalancers(t *testing.T) {
	var wanted []Name
	for _, p := range Table {
		if p.Wanted(evidence.Request{Needs: evidence.AuditRows, WithoutIntent: true}) {
			wanted = append(wanted, p.Name)
		}
	}
	assert.Equal(t, []Name{Local, Southbound, Flows, Daemons}, wanted)
}

// A check that needs a new part must be skipped for an older capture.
func TestAPartThatTheFilesLackIsNotCollected(t *testing.T) {
	const meters = evidence.Kubernetes << 1
	defer func(table []Part) { Table = table }(Table)
	Table = []Part{{
		Name: "meter dumps", Needs: meters,
		Load:  func(context.Context, *Sample, Files) error { return nil },
		Write: func(*evidence.Evidence) Writer { return nil },
	}}
	s := Sample{Evidence: &evidence.Evidence{Collected: meters}, Request: evidence.Request{Needs: meters}}
	assert.NoError(t, s.Load(t.Context(), nil))
	assert.False(t, s.Coverage().Parts.Has(meters))
}
