package e2e

import (
	"iter"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify"
	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/ovntest"
)

func TestSocketsMayHaveLongPaths(t *testing.T) {
	l := start(t, ovntest.Config{})
	l.add(service("web", "172.30.0.1:80", "10.244.1.4:80"))
	folder := filepath.Join(t.TempDir(), strings.Repeat("long", 40))
	require.NoError(t, os.Symlink(l.Dir, folder))
	t.Setenv("PATH", strings.TrimPrefix(l.Env()[0], "PATH="))
	config := l.config()
	config.NB, config.SB = "unix:"+folder+"/ovnnb_db.sock", "unix:"+folder+"/ovnsb_db.sock"
	config.OVS = folder

	// A long temporary folder leaves no room for the relay's socket.
	for _, temporary := range []string{os.TempDir(), folder} {
		t.Setenv("TMPDIR", temporary)
		assert.Equal(t, l.requireOK(), check(t, config))

		pull, stop := iter.Pull(ovnverify.Watch(t.Context(), ovnverify.WatchConfig{Config: config}))
		update, _ := pull()
		stop()
		require.NoError(t, update.Err)
		assert.Equal(t, diff.OK, update.Report.Verdict)
	}

	config.Trace = true
	x, err := ovnverify.Explain(t.Context(), config, "demo/web")
	require.NoError(t, err)
	assert.Contains(t, x.String(), "ofproto/trace agrees")
}
