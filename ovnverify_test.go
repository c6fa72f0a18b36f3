package ovnverify_test

import (
	"context"
	"errors"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify"
	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/internal/test/fixture"
)

// In the capture, demo/postgres is punted, demo/batch is empty and demo/web is healthy.
const webVIP, postgresVIP = "172.30.12.7:80", "172.30.240.216:5432"

func captured() ovnverify.Config { return ovnverify.Config{From: []string{fixture.Capture()}} }

// unpack writes the capture's files to a folder, after edit has seen each.
// It leaves out the manifest, and a file for which edit returns nothing.
func unpack(t *testing.T, dir string, edit func(name string, data []byte) []byte) ovnverify.Config {
	t.Helper()
	require.NoError(t, os.MkdirAll(dir, 0o700))
	for name, data := range fixture.Members(t, fixture.Capture()) {
		if edited := edit(name, data); edited != nil && name != "manifest.json" {
			require.NoError(t, os.WriteFile(filepath.Join(dir, name), edited, 0o600))
		}
	}
	return ovnverify.Config{From: []string{dir}}
}

func TestCheckNarrows(t *testing.T) {
	for _, c := range []struct {
		service, vip string
		verdict      diff.Verdict
		vips         int
	}{
		{"", "", diff.Broken, 5},
		{"demo/web", "", diff.OK, 1},
		{"", postgresVIP, diff.Broken, 1},
		{"demo/web", "172.30.12.7", diff.OK, 1},
	} {
		config := captured()
		config.Service, config.VIP = c.service, c.vip
		report, err := ovnverify.Check(t.Context(), config)
		require.NoError(t, err)
		assert.Equal(t, c.verdict, report.Verdict, c)
		assert.Equal(t, c.vips, report.Summary.VIPs, c)
	}
}

func TestConfigThatCanNeverWork(t *testing.T) {
	for says, config := range map[string]ovnverify.Config{
		"bad address":      {NB: "http://nb"},
		"bad VIP":          {VIP: "web"},
		"not be negative":  {Timeout: -1},
		"cannot be mixed":  {From: []string{"capture"}, SB: "unix:sb"},
		"TLS needs all of": {TLS: ovnverify.TLS{CACert: "ca"}},
	} {
		report, err := ovnverify.Check(t.Context(), config)
		require.ErrorContains(t, err, says)
		assert.Nil(t, report)
	}
}

func TestAbsentSocketsAreUnavailable(t *testing.T) {
	absent := "unix:" + filepath.Join(t.TempDir(), "absent")
	_, err := ovnverify.Check(t.Context(), ovnverify.Config{NB: absent, SB: absent, OVS: absent, Service: "demo/web"})
	assert.ErrorIs(t, err, ovnverify.ErrUnavailable)
}

func TestExplainFindsEachKindOfTarget(t *testing.T) {
	config := captured()
	for _, target := range []string{"demo/postgres", postgresVIP, "Service_demo/postgres_TCP_cluster"} {
		x, err := ovnverify.Explain(t.Context(), config, target)
		require.NoError(t, err)
		assert.Equal(t, diff.Broken, x.Verdict)
		assert.Len(t, x.Paths, 2)
	}
	_, err := ovnverify.Explain(t.Context(), config, "demo/absent")
	require.ErrorIs(t, err, ovnverify.ErrNoMatch)
	config.Trace = true
	_, err = ovnverify.Explain(t.Context(), config, "demo/web")
	assert.ErrorContains(t, err, "needs a live node")
}

func TestCaptureReplaysAndIsNotOverwrittenUnasked(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "node.tar.gz")
	report, err := ovnverify.CaptureFile(t.Context(), captured(), path, false)
	require.NoError(t, err)
	replayed, err := ovnverify.Check(t.Context(), ovnverify.Config{From: []string{path}})
	require.NoError(t, err)
	assert.Equal(t, report, replayed)

	_, err = ovnverify.CaptureFile(t.Context(), captured(), path, false)
	require.ErrorIs(t, err, fs.ErrExist)
	_, err = ovnverify.CaptureFile(t.Context(), captured(), path, true)
	require.NoError(t, err)
	_, err = ovnverify.CaptureFile(t.Context(), captured(), dir, true)
	require.ErrorContains(t, err, "not a regular file")
	_, err = ovnverify.CaptureFile(t.Context(), captured(), filepath.Join(dir, "absent", "x"), false)
	require.ErrorIs(t, err, fs.ErrNotExist)
	_, err = ovnverify.CaptureFile(t.Context(), ovnverify.Config{Timeout: -1}, filepath.Join(dir, "failed"), false)
	require.Error(t, err)
	left, err := os.ReadDir(dir)
	require.NoError(t, err)
	assert.Len(t, left, 1)
}

func TestWatchSaysEachThingOnce(t *testing.T) {
	config := ovnverify.WatchConfig{Config: captured(), Interval: time.Nanosecond, CaptureDir: t.TempDir()}
	next, stop := iter.Pull(ovnverify.Watch(t.Context(), config))
	defer stop()
	first, _ := next()
	require.NoError(t, errors.Join(first.Err, first.CaptureErr))
	assert.Equal(t, first.Report.Findings, first.Appeared)
	assert.FileExists(t, first.Capture)
	second, _ := next()
	assert.Equal(t, first.Open, second.Open)
	assert.Empty(t, second.Appeared)
	assert.Empty(t, second.Capture)
}

func clusterText(t *testing.T, report *ovnverify.ClusterReport) string {
	t.Helper()
	var text strings.Builder
	require.NoError(t, report.WriteText(&text, diff.TextOptions{}))
	return text.String()
}

func TestClusterSaysThatTheVIPAskedAboutIsEmpty(t *testing.T) {
	for _, question := range []ovnverify.Config{{}, {Service: "demo/batch"}, {VIP: "172.30.88.2"}} {
		question.From = captured().From
		report, err := ovnverify.CheckCluster(t.Context(), ovnverify.ClusterConfig{Config: question})
		require.NoError(t, err)
		text := clusterText(t, report)
		assert.Contains(t, text, "1 without backends")
		assert.Equal(t, question.Service+question.VIP != "", strings.Contains(text, "demo/batch 172.30.88.2:9000 on node1"), text)
	}
}

func TestInterruptedClusterKeepsTheNodesThatWereChecked(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"node1", "node2"} {
		unpack(t, filepath.Join(dir, name), func(_ string, data []byte) []byte { return fixture.Renamed(data, "node1", name) })
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	config := ovnverify.ClusterConfig{Config: ovnverify.Config{From: []string{dir}}, Parallel: 1, Progress: func(int, int) { cancel() }}
	report, err := ovnverify.CheckCluster(ctx, config)
	require.ErrorIs(t, err, context.Canceled)
	assert.Regexp(t, `(?s)BROKEN cluster: 1 of 2 nodes broken \(node1\), 1 not checked.*punted demo/postgres.*not checked +interrupted`, clusterText(t, report))

	report, err = ovnverify.CheckCluster(ctx, config)
	require.ErrorIs(t, err, context.Canceled)
	assert.Nil(t, report)
}
