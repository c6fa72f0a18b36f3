package cli

import (
	"errors"
	"log/slog"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/ovnverify/ovnverify"
	"github.com/ovnverify/ovnverify/diff"
)

func TestWatchLogSaysEachThingOnce(t *testing.T) {
	var text strings.Builder
	log := watchLog{Logger: slog.New(slog.NewTextHandler(&text, nil))}
	punt := []diff.Finding{{Kind: diff.Punted, Severity: diff.Error, Subject: diff.Subject{Service: "demo/web"}}}
	broken := &diff.Report{Verdict: diff.Broken}
	for _, u := range []ovnverify.Update{
		{Report: broken, Appeared: punt, Capture: "saved.tar.gz"},
		{Report: broken, Polling: errors.New("too old")},
		{Err: errors.New("1.2 MiB came in 30s")},
		{Err: errors.New("980.5 KiB came in 29s")},
		{Report: broken, Polling: errors.New("too old")},
		{Report: &diff.Report{Verdict: diff.OK}, Cleared: punt, CaptureErr: errors.New("disk full")},
	} {
		log.write(t.Context(), u)
	}
	for _, once := range []string{
		`ERROR msg="finding appeared" kind=punted service=demo/web`, "path=saved.tar.gz", "check failed", "finding cleared", "verdict=ok", "disk full",
		`reason="too old"`, "following changes",
	} {
		assert.Equal(t, 1, strings.Count(text.String(), once), "%s in\n%s", once, &text)
	}
	assert.Equal(t, 2, strings.Count(text.String(), "verdict=broken"), "at first, and after the failure")
}

func TestWatchLogsOneCauseInAFewLines(t *testing.T) {
	var text strings.Builder
	log := watchLog{Logger: slog.New(slog.NewTextHandler(&text, nil))}
	findings := slices.Repeat([]diff.Finding{{Kind: diff.FlowMissing, Severity: diff.Error}}, 10_000)
	findings = append(findings, diff.Finding{Kind: diff.Punted, Severity: diff.Error})
	log.write(t.Context(), ovnverify.Update{Report: &diff.Report{}, Appeared: findings})
	log.write(t.Context(), ovnverify.Update{Report: &diff.Report{}, Cleared: findings})
	assert.Equal(t, 2*(5+1), strings.Count(text.String(), "\n"))
	assert.Equal(t, 2, strings.Count(text.String(), " more=9995\n"))
	assert.Equal(t, 2, strings.Count(text.String(), "kind=punted"))
}
