package ovnverify

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify/diff"
)

func withAndWithoutSouthbound(t *testing.T) (whole, partial *diff.Report) {
	t.Helper()
	whole, e := brokenSample(t)
	e.Placement = nil
	partial, err := diff.Compare(new(node).input(e))
	require.NoError(t, err)
	require.Len(t, mismatches(partial), 2)
	return whole, partial
}

func kindsOf(findings []diff.Finding) (kinds []diff.Kind) {
	for _, f := range findings {
		kinds = append(kinds, f.Kind)
	}
	return kinds
}

func TestSouthboundOutageChangesOnlyItsOwnFinding(t *testing.T) {
	whole, partial := withAndWithoutSouthbound(t)
	open, appeared, cleared := changes(whole.Findings, partial)
	assert.Equal(t, []diff.Kind{diff.Unverified}, kindsOf(appeared))
	assert.Empty(t, cleared)
	assert.ElementsMatch(t, append(appeared, whole.Findings...), open)

	again, appeared, cleared := changes(open, partial)
	assert.ElementsMatch(t, open, again)
	assert.Empty(t, append(appeared, cleared...))

	open, appeared, cleared = changes(again, whole)
	assert.Equal(t, whole.Findings, open)
	assert.Empty(t, appeared)
	assert.Equal(t, []diff.Kind{diff.Unverified}, kindsOf(cleared))
}

func TestPuntFirstSeenInASouthboundOutageAppearsOnce(t *testing.T) {
	whole, partial := withAndWithoutSouthbound(t)
	open, appeared, cleared := changes(partial.Findings, whole)
	assert.Equal(t, whole.Findings, open)
	assert.NotContains(t, kindsOf(appeared), diff.Punted)
	assert.Equal(t, []diff.Kind{diff.Unverified}, kindsOf(cleared))
}

func TestHealedFindingsClear(t *testing.T) {
	whole, _ := brokenSample(t)
	open, _, cleared := changes(whole.Findings, &diff.Report{Summary: whole.Summary})
	assert.Empty(t, open)
	assert.Equal(t, whole.Findings, cleared)
}

func TestFindingsOfOneDatapathAreToldApartByKey(t *testing.T) {
	lost := func(key string) diff.Finding {
		return diff.Finding{Kind: diff.LogicalFlowMissing, Severity: diff.Error, Subject: diff.Subject{Datapath: "sw", DatapathKey: 1}, Key: key}
	}
	_, appeared, cleared := changes([]diff.Finding{lost("a"), lost("b")}, &diff.Report{Findings: []diff.Finding{lost("b"), lost("c")}})
	assert.Equal(t, []diff.Finding{lost("c")}, appeared)
	assert.Equal(t, []diff.Finding{lost("a")}, cleared)
}

func TestSummaryOfUnroutedBackendsAppearsOnce(t *testing.T) {
	before := []diff.Finding{{Kind: diff.BackendUnreachable, Severity: diff.Info, Message: "10.0.0.1"}}
	now := []diff.Finding{{Kind: diff.BackendUnreachable, Severity: diff.Info, Message: "10.0.0.2"}}
	open, appeared, cleared := changes(before, &diff.Report{Findings: now})
	assert.Equal(t, now, open)
	assert.Empty(t, append(appeared, cleared...))

	_, partial := withAndWithoutSouthbound(t)
	_, _, cleared = changes(open, partial)
	assert.Empty(t, cleared)
}

func TestOnlyKubernetesClearsAServicesFinding(t *testing.T) {
	open, cleared := keepServiceFindings(nil, []diff.Finding{{Kind: diff.ServiceStale}, {Kind: diff.Punted}})
	assert.Equal(t, []diff.Kind{diff.ServiceStale}, kindsOf(open))
	assert.Equal(t, []diff.Kind{diff.Punted}, kindsOf(cleared))
}
