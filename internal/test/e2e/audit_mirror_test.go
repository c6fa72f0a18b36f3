package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify"
	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/ovntest"
)

// mirrorCapture keeps the state for releases that cannot stage it.
const mirrorCapture = "testdata/sink-of-a-mirror.tar.gz"

func assertOnlyWarnsOfSink(t *testing.T, report *diff.Report) {
	t.Helper()
	assert.Equal(t, diff.OK, report.Verdict)
	require.Len(t, report.Findings, 1)
	assert.Contains(t, report.Findings[0].Message, "port pod2 is the sink of a mirror")
	assert.Contains(t, report.Findings[0].Remedy, "make another one the mirror's sink")
}

func TestSinkOfAMirrorGetsNoRestart(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{Pods: 4})
	if l.release() < 2509 {
		t.Skip("mirrors to a logical port need OVN 25.09")
	}
	l.add(service("web", "172.30.0.1:80", "10.244.1.3:80"))
	// Which of the two flows is installed goes by the rows' random UUIDs.
	for try := 0; ; try++ {
		require.Less(t, try, 1000, "the mirror's port never took its sink's flow")
		l.nb("mirror-add m lport both pod2", "lsp-attach-mirror pod1 m")
		l.Sync()
		l.heal()
		if len(audit(t, l.config()).Findings) > 0 {
			break
		}
		l.nb("mirror-del m")
		l.Sync()
	}
	l.heal()
	assertOnlyWarnsOfSink(t, audit(t, l.config()))
	fromSink := ovntest.Packet{To: "172.30.0.1:80", Pod: 2}
	assert.False(t, l.RoundTrip(fromSink).Answered)
	if *update {
		_, err := ovnverify.CaptureFile(t.Context(), l.config(), mirrorCapture, true)
		require.NoError(t, err)
	}

	l.nb("mirror-del m")
	l.nb("mirror-add other lport both pod3", "lsp-attach-mirror pod1 other")
	l.Sync()
	assert.NotContains(t, messages(audit(t, l.config())), "port pod2")
	assert.True(t, l.RoundTrip(fromSink).Answered)
}

func TestCapturedSinkOfAMirror(t *testing.T) {
	t.Parallel()
	assertOnlyWarnsOfSink(t, audit(t, ovnverify.Config{From: []string{mirrorCapture}}))
}
