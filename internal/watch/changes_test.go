package watch

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify/internal/check"
	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/expect"
	"github.com/ovnverify/ovnverify/internal/report"
	"github.com/ovnverify/ovnverify/internal/run"
	"github.com/ovnverify/ovnverify/internal/settle"
	"github.com/ovnverify/ovnverify/internal/test/fixture"
)

// brokenSample has one VIP that two datapaths punt.
func brokenSample(t *testing.T) (*report.Report, *evidence.Evidence) {
	t.Helper()
	n, err := run.Open(t.Context(), run.Config{From: []string{fixture.Capture()}})
	require.NoError(t, err)
	e, err := n.Collect(t.Context())
	require.NoError(t, err)
	return compare(t, e), e
}

func compare(t *testing.T, e *evidence.Evidence) *report.Report {
	t.Helper()
	outcome, err := check.Run(check.Default, e, expect.Target{})
	require.NoError(t, err)
	return outcome.Report(false)
}

func withAndWithoutSouthbound(t *testing.T) (whole, partial *report.Report) {
	t.Helper()
	whole, e := brokenSample(t)
	e.Placement = nil
	partial = compare(t, e)
	require.Len(t, settle.Mismatches(partial.Findings), 2)
	return whole, partial
}

func kindsOf(findings []report.Finding) (kinds []report.Kind) {
	for _, f := range findings {
		kinds = append(kinds, f.Kind)
	}
	return kinds
}

func TestSouthboundOutageChangesOnlyItsOwnFinding(t *testing.T) {
	whole, partial := withAndWithoutSouthbound(t)
	open, appeared, cleared := changes(whole.Findings, partial)
	assert.Equal(t, []report.Kind{report.Unverified}, kindsOf(appeared))
	assert.Empty(t, cleared)
	assert.ElementsMatch(t, append(appeared, whole.Findings...), open)

	again, appeared, cleared := changes(open, partial)
	assert.ElementsMatch(t, open, again)
	assert.Empty(t, append(appeared, cleared...))

	open, appeared, cleared = changes(again, whole)
	assert.Equal(t, whole.Findings, open)
	assert.Empty(t, appeared)
	assert.Equal(t, []report.Kind{report.Unverified}, kindsOf(cleared))
}

func TestPuntFirstSeenInASouthboundOutageAppearsOnce(t *testing.T) {
	whole, partial := withAndWithoutSouthbound(t)
	open, appeared, cleared := changes(partial.Findings, whole)
	assert.Equal(t, whole.Findings, open)
	assert.NotContains(t, kindsOf(appeared), report.Punted)
	assert.Equal(t, []report.Kind{report.Unverified}, kindsOf(cleared))
}

func TestHealedFindingsClear(t *testing.T) {
	whole, _ := withAndWithoutSouthbound(t)
	open, _, cleared := changes(whole.Findings, &report.Report{Judged: whole.Judged})
	assert.Empty(t, open)
	assert.Equal(t, whole.Findings, cleared)
}

func TestFindingsOfOneDatapathAreToldApartByKey(t *testing.T) {
	lost := func(key string) report.Finding {
		return report.Finding{Kind: report.LogicalFlowMissing, Severity: report.Error, Subject: expect.Subject{Datapath: "sw", DatapathKey: 1}, Key: key}
	}
	_, appeared, cleared := changes([]report.Finding{lost("a"), lost("b")}, &report.Report{
		Findings: []report.Finding{lost("b"), lost("c")}, Judged: report.Judged{Checks: []string{"vip", "audit"}},
	})
	assert.Equal(t, []report.Finding{lost("c")}, appeared)
	assert.Equal(t, []report.Finding{lost("a")}, cleared)
}

func TestSummaryOfUnroutedBackendsAppearsOnce(t *testing.T) {
	before := []report.Finding{{Kind: report.BackendUnreachable, Severity: report.Info, Message: "10.0.0.1"}}
	now := []report.Finding{{Kind: report.BackendUnreachable, Severity: report.Info, Message: "10.0.0.2"}}
	open, appeared, cleared := changes(before, &report.Report{Findings: now})
	assert.Equal(t, now, open)
	assert.Empty(t, append(appeared, cleared...))

	_, partial := withAndWithoutSouthbound(t)
	_, _, cleared = changes(open, partial)
	assert.Empty(t, cleared)
}

func TestOnlyKubernetesClearsAServicesFinding(t *testing.T) {
	before := []report.Finding{{Kind: report.ServiceStale}, {Kind: report.Punted}}
	open, _, cleared := changes(before, &report.Report{Judged: report.Judged{Checks: []string{"vip"}}})
	assert.Equal(t, []report.Kind{report.ServiceStale}, kindsOf(open))
	assert.Equal(t, []report.Kind{report.Punted}, kindsOf(cleared))
}

func TestWatchOfOneServiceClearsWhatNamesNoService(t *testing.T) {
	judged := report.Judged{Service: "demo/web", Narrowed: true, Checks: []string{"daemon", "vip", "audit"}}
	for _, kind := range []report.Kind{report.BridgeNotForwarding, report.DatapathMissing, report.StaleFlow} {
		before := []report.Finding{{Kind: kind, Severity: report.Error}}
		_, _, cleared := changes(before, &report.Report{Judged: judged})
		assert.Equal(t, before, cleared, kind)
	}
}
