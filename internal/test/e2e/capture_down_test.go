package e2e

import (
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify"
	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/ovntest"
)

func TestCaptureSavesWhatItCanWithoutTheSwitch(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{})
	l.add(sampleService)
	l.Stop(ovntest.Switch)
	path := filepath.Join(t.TempDir(), "capture.tar.gz")
	for _, config := range []ovnverify.Config{l.config(), {Exec: l.exec(nil)}} {
		_, err := ovnverify.CaptureFile(t.Context(), config, path, true)
		require.NoError(t, err)
		replayed := check(t, ovnverify.Config{From: []string{path}})
		assert.Equal(t, diff.Unknown, replayed.Verdict)
		assert.Equal(t, 1, replayed.Summary.VIPs)
		assert.Contains(t, replayed.String(), "no flows could be saved")
	}

	l.Stop(ovntest.NorthboundDB)
	_, err := ovnverify.CaptureFile(t.Context(), l.config(), path, true)
	assert.ErrorIs(t, err, ovnverify.ErrUnavailable)
}

func TestCaptureDoesNotGiveUpTheFlowsWhenADatabaseFailsOnce(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{})
	l.add(web)
	config, path := l.config(), filepath.Join(t.TempDir(), "capture.tar.gz")
	config.NB = filepath.Join(l.Dir, "restarting.sock")
	listener, err := new(net.ListenConfig).Listen(t.Context(), "unix", config.NB)
	require.NoError(t, err)
	defer listener.Close()
	go func() {
		if first, err := listener.Accept(); err == nil {
			listener.Close()
			assert.NoError(t, os.Symlink(filepath.Join(l.Dir, "ovnnb_db.sock"), config.NB))
			first.Close()
		}
	}()

	_, err = ovnverify.CaptureFile(t.Context(), config, path, false)
	require.ErrorIs(t, err, ovnverify.ErrUnavailable)
	require.ErrorContains(t, err, "OVN_Northbound")
	report, err := ovnverify.CaptureFile(t.Context(), config, path, false)
	require.NoError(t, err)
	assert.Equal(t, diff.OK, report.Verdict, "%s", report)
}

func TestAStaleFlowTellsItsAgeAndPackets(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{})
	l.add(sampleService)
	l.put(l.sampleFlow(), "drop")
	l.Send(ovntest.Packet{To: sampleVIP})
	flowUse := func(config ovnverify.Config) []diff.FlowUse {
		report, err := ovnverify.Check(t.Context(), config)
		require.NoError(t, err)
		return report.FlowUse
	}
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		if uses := flowUse(l.config()); assert.Len(c, uses, 1) {
			assert.Positive(c, uses[0].AgeSeconds)
			assert.Positive(c, uses[0].Packets)
		}
	}, time.Minute, 200*time.Millisecond)
	live, saved := flowUse(l.config())[0], flowUse(ovnverify.Config{From: []string{l.saved().folder(t)}})[0]
	assert.Equal(t, live.Packets, saved.Packets, "as ovs-ofctl prints it")
	assert.InDelta(t, live.AgeSeconds, saved.AgeSeconds, 60)
}
