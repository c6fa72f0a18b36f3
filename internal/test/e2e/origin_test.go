package e2e

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify"
	"github.com/ovnverify/ovnverify/ovntest"
)

func TestReportSaysWhereAndWhenItIsFrom(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{Name: "0b9f6c1e"})
	l.Run("ovs-vsctl", "set", "Open_vSwitch", ".", "external_ids:hostname=worker-1.example.com", "ovs_version=3.1.0")
	l.Run("ovn-sbctl", "wait-until", "Chassis", "0b9f6c1e", "hostname=worker-1.example.com")
	l.add(service("web", "172.30.0.1:80", "10.244.1.4:80"))

	path, before := filepath.Join(t.TempDir(), "capture.tar.gz"), time.Now().Truncate(time.Second)
	live, err := ovnverify.CaptureFile(t.Context(), l.config(), path, false)
	require.NoError(t, err)
	assert.Equal(t, "worker-1.example.com", live.Host)
	assert.WithinRange(t, live.Time, before, time.Now())
	assert.Equal(t, "3.1.0", live.Versions.OVS)
	assert.Contains(t, l.Run("ovn-northd", "--version"), "ovn-northd "+live.Versions.OVN+"\n")
	assert.Equal(t, "ovn-kubernetes", live.Platform)

	replayed, err := ovnverify.Check(t.Context(), ovnverify.Config{From: []string{path}})
	require.NoError(t, err)
	assert.Equal(t, live, replayed)

	files, err := ovnverify.Check(t.Context(), ovnverify.Config{From: []string{l.saved().folder(t)}})
	require.NoError(t, err)
	assert.WithinRange(t, files.Time, before.Add(-5*time.Minute), time.Now(), "when the databases last changed")
}
