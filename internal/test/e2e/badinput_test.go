package e2e

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"net"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/ovnverify/ovnverify"
	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/ovntest"
)

// faultyPeer relays a real socket, but after limit bytes of replies it closes
// or, if hang is set, falls silent. It closes stalled on getting there.
func (l lab) faultyPeer(name, target string, limit int64, hang bool) (path string, stalled <-chan struct{}) {
	l.t.Helper()
	path = filepath.Join(l.Dir, name)
	listener, err := new(net.ListenConfig).Listen(l.t.Context(), "unix", path)
	require.NoError(l.t, err)
	l.t.Cleanup(func() { listener.Close() })
	reached := make(chan struct{})
	stall := sync.OnceFunc(func() { close(reached) })
	relay := func(client net.Conn) {
		server, err := new(net.Dialer).DialContext(l.t.Context(), "unix", filepath.Join(l.Dir, target))
		if err != nil {
			client.Close()
			return
		}
		go func() {
			if _, err := io.CopyN(client, server, limit); err == nil {
				stall()
				if !hang {
					client.Close()
				}
			}
		}()
		_, _ = io.Copy(server, client) // until either side closes
		client.Close()
		server.Close()
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go relay(client)
		}
	}()
	return path, reached
}

func TestSourcesThatFail(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{})
	l.add(manyServices(300, 1)...)
	l.Run("ovs-vsctl", "add-br", "br-old", "--", "set", "Bridge", "br-old", "protocols=OpenFlow10,OpenFlow13")
	peer := func(name, target string, limit int64, hang bool) string {
		path, _ := l.faultyPeer(name, target, limit, hang)
		return path
	}
	absent := filepath.Join(l.Dir, "absent.sock")
	type config = ovnverify.Config
	for name, c := range map[string]struct {
		change func(*config)
		is     error
		says   []string
	}{
		"missing socket":   {func(c *config) { c.NB = "unix:" + absent }, fs.ErrNotExist, []string{"OVN_Northbound", absent, "ovsdb-server is running"}},
		"named southbound": {func(c *config) { c.SB = "unix:" + absent }, ovnverify.ErrUnavailable, []string{"OVN_Southbound", absent}},
		"nothing anywhere": {func(c *config) { c.NB, c.SB, c.OVS = "", "", "" }, ovnverify.ErrUnavailable, []string{"Open_vSwitch", "--ovs"}},
		"wrong database":   {func(c *config) { c.NB = l.SB }, ovnverify.ErrWrongSource, []string{"OVN_Northbound", l.SB, `"OVN_Southbound" instead`}},
		"not a database":   {func(c *config) { c.NB = filepath.Join(l.Dir, "br-int.mgmt") }, ovnverify.ErrWrongSource, []string{"does not speak OVSDB"}},
		"unknown bridge":   {func(c *config) { c.Bridge = "br-typo" }, ovnverify.ErrWrongSource, []string{"br-typo", "br-int"}},
		"old bridge":       {func(c *config) { c.Bridge = "br-old" }, ovnverify.ErrWrongSource, []string{"br-old", "OpenFlow 1.5"}},
		"unknown chassis":  {func(c *config) { c.Chassis = "node9" }, ovnverify.ErrNoMatch, []string{"node9", "node1"}},
		"database hangs":   {func(c *config) { c.NB = peer("a", "ovnnb_db.sock", 60000, true) }, context.DeadlineExceeded, []string{"OVN_Northbound", "KiB came, and then nothing", "stalled"}},
		"database mute":    {func(c *config) { c.SB = peer("b", "ovnsb_db.sock", 0, true) }, context.DeadlineExceeded, []string{"OVN_Southbound", "no answer"}},
		"database closes":  {func(c *config) { c.NB = peer("c", "ovnnb_db.sock", 60000, false) }, ovnverify.ErrUnavailable, []string{"closed before the reply ended"}},
		"bridge hangs":     {func(c *config) { c.Bridge = peer("d", "br-int.mgmt", 100000, true) }, context.DeadlineExceeded, []string{"read flows", "97.7 KiB came", "ovs-vswitchd"}},
		"bridge closes":    {func(c *config) { c.Bridge = peer("e", "br-int.mgmt", 100000, false) }, ovnverify.ErrUnavailable, []string{"closed before the reply ended"}},
	} {
		t.Run(name, func(t *testing.T) {
			config := l.config()
			c.change(&config)
			if errors.Is(c.is, context.DeadlineExceeded) {
				config.Timeout = 2 * time.Second
			}
			_, err := ovnverify.Check(t.Context(), config)
			require.ErrorIs(t, err, c.is)
			for _, words := range c.says {
				assert.ErrorContains(t, err, words)
			}
		})
	}
}

func TestCancelLeavesNothingBehind(t *testing.T) {
	l := start(t, ovntest.Config{})
	l.add(manyServices(300, 1)...)
	config := l.config()
	config.Timeout = time.Hour
	var database, bridge <-chan struct{}
	config.NB, database = l.faultyPeer("a", "ovnnb_db.sock", 60000, true)
	config.Bridge, bridge = l.faultyPeer("b", "br-int.mgmt", 100000, true)
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())

	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		<-database
		<-bridge
		cancel()
	}()
	_, err := ovnverify.Check(ctx, config)
	assert.ErrorIs(t, err, context.Canceled)
}

func TestADeadlineAtAnyMomentIsNamedAndChangesNoVerdict(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{})
	l.add(manyServices(100, 2)...)
	sweep := func(never diff.Verdict) {
		for name, config := range map[string]ovnverify.Config{"sockets": l.config(), "exec": {Exec: l.exec(nil), Settle: ovnverify.OneSample}} {
			// Patience grows until it is enough, and so ends within each step on the way.
			for patience, late := time.Millisecond, true; late; patience += patience / time.Duration(effort(4, 50)) {
				ctx, cancel := context.WithTimeout(t.Context(), patience)
				report, err := ovnverify.Check(ctx, config)
				late = err != nil || ctx.Err() != nil
				cancel()
				if err != nil {
					require.ErrorIs(t, err, context.DeadlineExceeded, name)
					continue
				}
				require.NotEqual(t, never, report.Verdict, "%s: %s", name, report)
				require.Empty(t, listed(report, func(f diff.Finding) bool { return f.Kind == diff.DaemonDown }), "%s: %s", name, report)
			}
		}
	}
	sweep(diff.Broken)
	l.put(l.vipFlow("node1", "172.30.0.1:80"), reject)
	sweep(diff.OK)
}
