package wire

import (
	"context"
	"encoding/binary"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify/internal/errs"
	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/test/fixture"
	"github.com/ovnverify/ovnverify/ovntest"
)

// A monitored is a real bridge with a monitor on it.
type monitored struct {
	*ovntest.Node
	t       *testing.T
	monitor *Monitor
	wakes   *atomic.Int64
}

func startMonitor(t *testing.T, services ...ovntest.Service) monitored {
	t.Helper()
	n := monitored{Node: fixture.Node(t, ovntest.Config{}), t: t, wakes: new(atomic.Int64)}
	n.AddServices(services...)
	n.Sync()
	var err error
	n.monitor, err = NewMonitor(t.Context(), filepath.Join(n.Dir, "br-int.mgmt"), func() { n.wakes.Add(1) })
	require.NoError(t, err)
	t.Cleanup(n.monitor.Close)
	dump := openflow.NewBridge()
	require.NoError(t, Read(t.Context(), n.monitor.path, dump))
	n.monitor.Reset(dump)
	return n
}

// update requires that the copy equals a dump, and returns the changes.
func (n monitored) update() string {
	n.t.Helper()
	bridge, changes, err := n.monitor.Update(n.t.Context())
	require.NoError(n.t, err)
	dump := openflow.NewBridge()
	require.NoError(n.t, Read(n.t.Context(), n.monitor.path, dump))
	require.Equal(n.t, printed(n.t, dump), printed(n.t, bridge))
	var text strings.Builder
	for _, c := range changes {
		fmt.Fprintln(&text, c.Flow)
	}
	return text.String()
}

// addMany adds flows one by one, so that each is a message to the monitor.
func (n monitored) addMany(count int) {
	var flows strings.Builder
	for i := range count {
		fmt.Fprintf(&flows, "table=200,reg0=%d,actions=resubmit(,201)\n", i)
	}
	file := filepath.Join(n.t.TempDir(), "flows")
	require.NoError(n.t, os.WriteFile(file, []byte(flows.String()), 0o600))
	n.OFCtl("add-flows", "br-int", file)
}

func (n monitored) counter(name string) string {
	return strings.TrimSpace(n.Control(ovntest.Switch, "coverage/read-counter", name))
}

var web = ovntest.Service{Name: "demo/web", VIPs: map[string]string{"172.30.0.1:80": "10.244.1.4:80"}}

func TestMonitorFollowsFlowsAndTheirGroups(t *testing.T) {
	n := startMonitor(t, web)
	assert.Empty(t, n.update())

	n.SetBackends(web, "172.30.0.1:80", "10.244.1.4:80", "10.244.1.5:80")
	n.Sync()
	assert.Contains(t, n.update(), "nw_dst=172.30.0.1,")
	assert.Positive(t, n.wakes.Load())

	n.OFCtl("add-group", "br-int", "group_id=900,type=select,bucket=actions=output:1")
	n.OFCtl("add-flow", "br-int", "table=200,reg0=1,actions=group:900")
	assert.Contains(t, n.update(), "reg0=0x1 ")
	// The edit shows when another flow names the group, and touches both.
	n.OFCtl("mod-group", "br-int", "group_id=900,type=select,bucket=actions=output:2")
	n.OFCtl("add-flow", "br-int", "table=200,reg0=2,actions=group:900")
	assert.Equal(t, 2, strings.Count(n.update(), "actions=group:900"))
	n.OFCtl("mod-flows", "br-int", "table=200,reg0=2,actions=drop")
	assert.Equal(t, 1, strings.Count(n.update(), "\n"))
	n.OFCtl("del-groups", "br-int", "group_id=900")
	assert.Contains(t, n.update(), "reg0=0x1 ")

	n.Restart(ovntest.Controller)
	n.Sync()
	n.update()

	before := n.wakes.Load()
	n.Stop(ovntest.Switch)
	require.Eventually(t, func() bool { return n.wakes.Load() > before }, time.Minute, time.Millisecond)
	_, _, err := n.monitor.Update(t.Context())
	assert.ErrorIs(t, err, errs.ErrUnavailable)
}

func TestMonitorIsPausedByABurstAndMissesNothing(t *testing.T) {
	n := startMonitor(t)
	n.addMany(60000)
	require.NotEqual(t, "0", n.counter("ofmonitor_pause"))
	assert.Equal(t, 60000, strings.Count(n.update(), "\n"))
	n.OFCtl("del-flows", "br-int", "table=200")
	assert.Equal(t, 60000, strings.Count(n.update(), "\n"))
}

func TestMonitorNoticesARemovalThatAPauseHid(t *testing.T) {
	n := startMonitor(t)
	n.OFCtl("add-flow", "br-int", "table=199,actions=drop")
	n.update()
	n.addMany(10000)
	require.NotEqual(t, "0", n.counter("ofmonitor_pause"))
	n.OFCtl("add-flow", "br-int", "table=199,cookie=7,actions=output:1")
	n.OFCtl("del-flows", "br-int", "table=199")
	_, _, err := n.monitor.Update(t.Context())
	assert.ErrorContains(t, err, "table 199: it counts 1, and the bridge 0")
}

func TestMonitorIsNotWokenByLearnedFlows(t *testing.T) {
	n := startMonitor(t)
	sticky := web
	sticky.Options = map[string]string{"affinity_timeout": "60"}
	n.AddServices(sticky)
	n.Sync()
	require.Contains(t, n.update(), "learn(")
	n.update() // by now the bridge has had the requests that end the monitors

	before, flows := n.wakes.Load(), n.OFCtl("dump-flows", "br-int")
	n.Send(ovntest.Packet{To: "172.30.0.1:80"})
	require.Greater(t, strings.Count(n.OFCtl("dump-flows", "br-int"), "\n"), strings.Count(flows, "\n"))
	_, changes, err := n.monitor.Update(t.Context())
	require.NoError(t, err)
	assert.Empty(t, changes)
	assert.Equal(t, before, n.wakes.Load())
}

// A peer plays a bridge that misbehaves. It answers a kind of multipart request
// with the messages given for it, and every barrier.
func peer(t *testing.T, version string, answers map[uint16][]byte) (path string) {
	t.Helper()
	path = filepath.Join(t.TempDir(), "br")
	listener, err := new(net.ListenConfig).Listen(t.Context(), "unix", path)
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	answers[multipartSwitch] = reply(multipartSwitch, append(make([]byte, 512), fmt.Sprintf("%-544s", version)...))
	serve := func(conn net.Conn) {
		defer conn.Close()
		for in, out := newFramer(conn), appendMessage(nil, typeHello, 0, nil); ; {
			_, _ = conn.Write(out) // a failure shows in the read
			m, err := in.next()
			if err != nil {
				return
			}
			switch m.kind() {
			case typeMultipartRequest:
				out = answers[m.multipart()]
			case typeBarrierRequest:
				out = appendMessage(nil, typeBarrierReply, m.xid(), nil)
			default:
				out = nil
			}
		}
	}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go serve(conn)
		}
	}()
	return path
}

func reply(kind uint16, entries []byte) []byte {
	return appendMessage(nil, typeMultipartReply, 0, append(binary.BigEndian.AppendUint64(nil, uint64(kind)<<48), entries...))
}

func TestMonitorOnABridgeThatHasNone(t *testing.T) {
	refuses := appendMessage(nil, typeError, 0, []byte{0, 1, 0, 2})
	for version, says := range map[string]string{"2.17.9": `this is "2.17.9`, "custom": "error type 1, code 2"} {
		_, err := NewMonitor(t.Context(), peer(t, version, map[uint16][]byte{multipartMonitor: refuses}), func() {})
		require.ErrorIs(t, err, ErrNoMonitor)
		assert.ErrorContains(t, err, says)
	}
}

func TestMonitorOnABridgeThatMisbehaves(t *testing.T) {
	event := func(kind byte, rest ...byte) []byte {
		return reply(multipartMonitor, append([]byte{0, byte(4 + len(rest)), 0, kind}, rest...))
	}
	noFlows := reply(multipartTables, nil)
	timeout := context.DeadlineExceeded.Error()
	for says, answer := range map[string][]byte{
		"malformed OpenFlow flow update": append(event(eventAdded, 0, 0, 0, 0), noFlows...),
		"table 9: it counts 1":           append(event(eventAdded, []byte{9, 21: 1, 23: 4, 27: 0}...), noFlows...),
		timeout:                          append(event(eventPaused, 0, 0, 0, 0), noFlows...),
		"refused a request":              appendMessage(appendMessage(nil, typeEchoRequest, 0, nil), typeError, 0, []byte{0, 1, 0, 2}),
	} {
		m, err := NewMonitor(t.Context(), peer(t, "3.1.0", map[uint16][]byte{multipartTables: answer}), func() {})
		require.NoError(t, err)
		m.Reset(openflow.NewBridge())
		patience := time.Minute
		if says == timeout {
			patience = 50 * time.Millisecond
		}
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		_, _, err = m.Update(ctx)
		cancel()
		m.Close()
		assert.ErrorContains(t, err, says)
	}
}
