package live

import (
	"context"
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify/internal/errs"
	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/evidence/exec"
	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/openflow/wire"
	"github.com/ovnverify/ovnverify/internal/ovsdb/tables"
)

func TestNodeWithoutSocketsSaysWhereItLooked(t *testing.T) {
	l := emptyNode(t)
	_, err := l.Read(t.Context(), evidence.Request{})
	require.ErrorIs(t, err, errs.ErrUnavailable)
	assert.ErrorContains(t, err, "no socket at unix:"+l.Root+"/var/run/openvswitch/db.sock")
}

func TestSocketThatNobodyListensOn(t *testing.T) {
	_, err := emptyNode(t, "/var/run/openvswitch/db.sock").Read(t.Context(), evidence.Request{})
	assert.ErrorContains(t, err, "ovsdb-server is running (or give its address with --ovs)")
}

func TestRemoteToolThatFailsIsQuoted(t *testing.T) {
	l := emptyNode(t)
	l.Remote = &exec.Node{Timeout: time.Minute, Run: func(_ context.Context, argv []string, _ io.Writer) error {
		if argv[1] == "--version" {
			return nil
		}
		return errors.New(argv[0] + ": not in this container")
	}}
	_, err := l.Read(t.Context(), evidence.Request{})
	require.ErrorContains(t, err, "ovsdb-client: not in this container")

	probe := Probe{Port: 1, MAC: "02:00:00:00:00:02", Source: netip.MustParseAddr("fd00::2"), To: netip.MustParseAddrPort("[fd00::1]:80"), Protocol: "tcp"}
	_, err = l.Trace(t.Context(), "br-int", probe)
	require.ErrorContains(t, err, "ovs-appctl: not in this container")
	_, err = l.Trace(t.Context(), "br int", probe)
	assert.ErrorIs(t, err, errs.ErrMalformed)
}

// unendingPeer starts a reply, and then adds to it for good, or falls silent.
func unendingPeer(t *testing.T, path, start, more string) {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "unix", path)
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		defer conn.Close()
		for _, err = io.WriteString(conn, start); err == nil && t.Context().Err() == nil; _, err = io.WriteString(conn, more) {
			time.Sleep(10 * time.Millisecond)
		}
	}()
}

func TestTimeoutTellsASlowPeerFromAStuckOne(t *testing.T) {
	const jsonStart, longHello = `{"id":1,`, "\x06\x00\xff\xf0\x00\x00\x00\x01"
	l := emptyNode(t)
	l.Timeout = time.Second
	database := func(ctx context.Context, path string) error {
		_, err := l.selectAt(ctx, tables.NorthboundDB, "unix:"+path, nil, false)
		return err
	}
	bridge := func(ctx context.Context, path string) error {
		ctx, cancel := context.WithTimeout(ctx, l.Timeout)
		defer cancel()
		return wire.Read(ctx, path, openflow.NewBridge())
	}
	for name, c := range map[string]struct {
		read              func(ctx context.Context, path string) error
		start, more, says string
	}{
		"slow database":  {database, jsonStart, " ", "B came in 1s, and ovsdb-server was still sending"},
		"stuck database": {database, jsonStart, "", "8 B came, and then nothing"},
		"mute database":  {database, "", "", "no answer within 1s"},
		"slow bridge":    {bridge, longHello, " ", "B came in 1s, and ovs-vswitchd was still sending"},
		"stuck bridge":   {bridge, longHello, "", "8 B came, and then nothing"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			path := l.Root + "/" + strings.ReplaceAll(name, " ", "-")
			unendingPeer(t, path, c.start, c.more)
			err := c.read(t.Context(), path)
			require.ErrorIs(t, err, context.DeadlineExceeded)
			assert.ErrorContains(t, err, c.says)
		})
	}
}

func TestTemporaryFolderIsNeitherNeededNorLittered(t *testing.T) {
	l := emptyNode(t)
	for _, name := range []string{"present", "absent"} {
		temp := l.Root + "/" + name
		if name == "present" {
			require.NoError(t, os.Mkdir(temp, 0o700))
		}
		t.Setenv("TMPDIR", temp)
		unendingPeer(t, temp+".sock", "SSH-2.0\r\n", "")
		_, err := l.selectAt(t.Context(), tables.NorthboundDB, "unix:"+temp+".sock", nil, false)
		require.Error(t, err)
		require.NotErrorIs(t, err, os.ErrNotExist, "the peer was reached")
		left, _ := os.ReadDir(temp) // an absent folder has nothing
		assert.Empty(t, left)
	}
}
