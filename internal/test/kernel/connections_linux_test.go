package kernel

import (
	"encoding/binary"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/ovntest"
)

// A steadyClient keeps asking from one UDP port, as a resolver may.
type steadyClient struct {
	// answerer is the pod that answered the last question, or "".
	answerer atomic.Value
}

func (n *node) keepAsking(t *testing.T, vip string) *steadyClient {
	t.Helper()
	conn, err := n.client.dial("udp", vip)
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	c := &steadyClient{}
	go func() {
		pace := time.NewTicker(250 * time.Millisecond)
		defer pace.Stop()
		for ; t.Context().Err() == nil; <-pace.C {
			name, _ := ask(conn)
			c.answerer.Store(name)
		}
	}()
	return c
}

func awaitAnswerer(t *testing.T, name string, clients ...*steadyClient) {
	t.Helper()
	eventually(t, func(t *assert.CollectT) {
		for _, c := range clients {
			assert.Equal(t, name, c.answerer.Load())
		}
	})
}

// found gives each finding's severity, kind and VIP.
func found(report *diff.Report) (lines []string) {
	for _, f := range report.Findings {
		lines = append(lines, strings.TrimSpace(fmt.Sprintln(f.Severity, f.Kind, f.VIP)))
	}
	return lines
}

func (n *node) testOldBackend(t *testing.T) {
	const vip, vip6 = "10.96.0.10:53", "[fd00:96::10]:53"
	old := map[string]string{vip: n.leaving.backend(), vip6: n.leaving.backend6()}
	udp := ovntest.Service{Name: "shop/dns", Protocol: "udp", VIPs: old}
	tcp := ovntest.Service{Name: "shop/dns", VIPs: map[string]string{vip: old[vip]}}
	n.AddServices(udp, tcp)
	n.Sync()
	n.awaitAnswer(t, "udp", vip, n.leaving) // a single query leaves an entry that is no fault
	stuck := []*steadyClient{n.keepAsking(t, vip), n.keepAsking(t, vip), n.keepAsking(t, vip6)}
	awaitAnswerer(t, n.leaving.Name, stuck...)
	draining, err := n.client.dial("tcp", vip)
	require.NoError(t, err)

	n.SetBackends(udp, vip, n.first.backend())
	n.SetBackends(udp, vip6, n.first.backend6())
	n.SetBackends(tcp, vip, n.first.backend())
	n.Sync()
	n.awaitAnswer(t, "udp", vip, n.first)
	eventually(t, func(t *assert.CollectT) { // the kernel takes two seconds to call them streams
		assured := regexp.MustCompile(`(?m)^udp.*dport=53\b.*ASSURED`)
		assert.Len(t, assured.FindAllString(n.Control(ovntest.Switch, "dpctl/dump-conntrack", "-m"), -1), len(stuck))
	})
	assert.Equal(t, []string{"warning connection-stale " + vip, "warning connection-stale " + vip6}, found(n.check(t)))
	name, err := ask(draining)
	require.NoError(t, err)
	assert.Equal(t, n.leaving.Name, name, "it drains")
	require.NoError(t, draining.Close())

	n.Run("ovs-vsctl", "del-port", n.leaving.Name)
	n.NBCtl("--wait=hv", "lsp-del", n.leaving.Name)
	awaitAnswerer(t, "", stuck...)
	want := []string{"error connection-stale " + vip, "error connection-stale " + vip6}
	n.testWaysToRead(t, want)
	output, status := outcome(t, n.command(t, "check"))
	require.Equal(t, 1, status, output)
	assert.Contains(t, output, "2 connections of the port "+n.client.Name)
	assert.Contains(t, output, "old backend "+n.leaving.backend()+", which is gone")

	bystander, err := n.client.dial("udp", vip)
	require.NoError(t, err)
	defer bystander.Close()
	_, err = ask(bystander)
	require.NoError(t, err)
	n.cure(t, output)
	port := bystander.LocalAddr().(*net.UDPAddr).Port
	assert.Contains(t, n.Run("conntrack", "-L", "-d", "10.96.0.10"), fmt.Sprint("sport=", port), "the flush is narrow")
	awaitAnswerer(t, n.first.Name, stuck...)
	n.requireHealthy(t)
}

// testWaysToRead holds the other readers against the kernel's own.
func (n *node) testWaysToRead(t *testing.T, want []string) {
	inPod := n.command(t, "check", "-o", "json")
	var output []byte
	require.NoError(t, n.client.inside(func() (err error) {
		output, err = inPod.Output()
		return err
	}))
	assert.Contains(t, string(output), `"connections": "none"`, "a pod's own table is not taken for the node's")

	report := reportOf(t, n.unprivileged(t, n.command(t, "check", "--conntrack")))
	assert.Equal(t, want, found(report), "through ovs-vswitchd")

	capture := filepath.Join(t.TempDir(), "node.tar.gz")
	said, status := outcome(t, n.command(t, "capture", capture))
	require.Zero(t, status, said)
	assert.Equal(t, want, found(n.check(t, "--from", capture)), "from a capture")
}

func (n *node) testOlderThanVIP(t *testing.T) {
	// The gateway router balances the second VIP too, so a connection that is older than that one still works.
	const vip, routersVIP = "10.96.0.31:53", "10.96.0.32:53"
	// With a stateful ACL, as on every Kubernetes node, a connection to anywhere has an entry.
	n.NBCtl("--wait=hv", "acl-add", n.Name, "to-lport", "1001", "ip4.src == 10.244.1.2", "allow-related")
	early, decoy := n.keepAsking(t, vip), n.keepAsking(t, routersVIP)
	awaitAnswerer(t, "", early, decoy)
	backend := n.first.backend()
	n.AddServices(
		ovntest.Service{Name: "shop/late", Protocol: "udp", VIPs: map[string]string{vip: backend}, Switch: n.Name},
		ovntest.Service{Name: "shop/decoy", Protocol: "udp", VIPs: map[string]string{routersVIP: backend}})
	n.Sync()
	n.awaitAnswer(t, "udp", vip, n.first)
	awaitAnswerer(t, n.first.Name, decoy)
	var output string
	eventually(t, func(wait *assert.CollectT) { // its next packet marks the entry
		output, _ = outcome(t, n.command(t, "check"))
		assert.Contains(wait, output, "BROKEN")
	})
	require.Empty(t, early.answerer.Load())
	assert.Equal(t, 1, strings.Count(output, "began before the VIP existed"), output)

	n.cure(t, output)
	awaitAnswerer(t, n.first.Name, early)
	n.requireHealthy(t)
}

// fill holds TCP connections open until one is refused.
func (n *node) fill(t *testing.T) {
	t.Helper()
	for range 200 {
		conn, err := n.client.dial("tcp", webVIP)
		if err != nil {
			return
		}
		t.Cleanup(func() { conn.Close() })
	}
	t.Fatal("no connection was refused")
}

func (n *node) testFullZone(t *testing.T) {
	zone := strings.Trim(n.Run("ovs-vsctl", "get", "Bridge", "br-int", "external_ids:ct-zone-"+n.client.Name), "\"\n")
	healsByTheCure := func(t *testing.T) {
		n.fill(t)
		output, status := outcome(t, n.command(t, "check"))
		require.Equal(t, 1, status, output)
		assert.Contains(t, output, "zone "+zone+" of the port "+n.client.Name+" is at its limit")
		n.cure(t, output)
		n.awaitAnswer(t, "tcp", webVIP, n.first)
		n.requireHealthy(t)
	}
	t.Run("whose limit is dpctl's", func(t *testing.T) {
		n.Control(ovntest.Switch, "dpctl/flush-conntrack")
		n.Control(ovntest.Switch, "dpctl/ct-set-limits", "zone="+zone+",limit=8")
		defer n.Control(ovntest.Switch, "dpctl/ct-del-limits", "zone="+zone)
		healsByTheCure(t)
	})
	t.Run("whose limit is its switch's", func(t *testing.T) {
		n.NBCtl("--wait=hv", "set", "Logical_Switch", n.Name, "other_config:ct-zone-limit=8",
			"--", "set", "Logical_Switch_Port", n.first.Name, "options:ct-zone-limit=0")
		defer n.NBCtl("--wait=hv", "remove", "Logical_Switch", n.Name, "other_config", "ct-zone-limit",
			"--", "clear", "Logical_Switch_Port", n.client.Name, "options")
		eventually(t, func(t *assert.CollectT) {
			assert.Contains(t, n.Control(ovntest.Switch, "dpctl/ct-get-limits"), "zone="+zone+",limit=8")
		})
		n.Control(ovntest.Switch, "dpctl/flush-conntrack")
		healsByTheCure(t)
	})
}

func setConntrack(t *testing.T, setting string, value int) {
	t.Helper()
	path := "/proc/sys/net/netfilter/nf_conntrack_" + setting
	before, err := os.ReadFile(path)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(path, fmt.Append(nil, value), 0))
	t.Cleanup(func() { assert.NoError(t, os.WriteFile(path, before, 0)) })
}

func (n *node) testFullTable(t *testing.T) {
	n.Control(ovntest.Switch, "dpctl/flush-conntrack")
	setConntrack(t, "max", 40)
	n.fill(t)
	report := n.check(t, "--exec", "env")
	assert.Equal(t, "none", report.Connections)
	require.Len(t, report.Findings, 1)
	assert.Equal(t, diff.ConntrackFull, report.Findings[0].Kind)
	output, _ := outcome(t, n.command(t, "check"))
	cure := regexp.MustCompile(`sysctl -w \S+`).FindString(output)
	require.NotEmpty(t, cure, output)

	n.Run("sh", "-c", cure)
	n.awaitAnswer(t, "tcp", webVIP, n.first)
	n.requireHealthy(t)
}

// testManyEntries compares what ovs-vswitchd is asked. Times under emulation are only logged.
func (n *node) testManyEntries(t *testing.T) {
	n.AddServices(ovntest.Service{Name: "shop/any", Protocol: "udp", VIPs: map[string]string{
		"10.96.0.40": n.second.IPv4.String(),
	}})
	n.Sync()
	setConntrack(t, "max", 4**entries+1000)
	setConntrack(t, "udp_timeout", 3600)
	n.Control(ovntest.Switch, "dpctl/flush-conntrack")
	defer n.Control(ovntest.Switch, "dpctl/flush-conntrack")
	n.Control(ovntest.Switch, "vlog/set", "unixctl:file:dbg")
	defer n.Control(ovntest.Switch, "vlog/set", "unixctl:file:info")
	withNone := n.measure(t, "with none")

	n.sendFromManyPorts(t, net.IPv4(10, 96, 0, 40), *entries)
	count := strings.Count(n.Run("conntrack", "-L", "--mark", "2/2"), "\n")
	require.Greater(t, count, *entries/2)
	all := strings.TrimSpace(n.Run("conntrack", "-C"))
	withMany := n.measure(t, fmt.Sprintf("with %d for a VIP, and %s in all", count, all))
	assert.Equal(t, withNone, withMany)
	assert.Equal(t, []string{"dpctl/ct-get-limits"}, withMany)
}

// sendFromManyPorts opens connections that differ in little but their source ports. Those share the
// datapath's flows, while each new destination goes up to ovs-vswitchd, which drops what it cannot take.
func (n *node) sendFromManyPorts(t *testing.T, to net.IP, count int) {
	var raw *net.IPConn
	require.NoError(t, n.client.inside(func() (err error) {
		raw, err = net.DialIP("ip4:udp", nil, &net.IPAddr{IP: to})
		return err
	}))
	defer raw.Close()
	const sourcePorts = 50_000
	header := []byte{5: 8, 7: 0} // of the length 8, without a checksum
	for i := range count {
		binary.BigEndian.PutUint16(header, uint16(10_000+i%sourcePorts))
		binary.BigEndian.PutUint16(header[2:], uint16(20_000+i/sourcePorts))
		_, _ = raw.Write(header) // it may report that an earlier one was refused; the entries are counted
		if i%100 == 0 && i%sourcePorts < 500 {
			n.Control(ovntest.Switch, "revalidator/wait") // which gives it time to install the flows
		}
	}
}

// measure returns the commands that a default check sends to ovs-vswitchd.
func (n *node) measure(t *testing.T, when string) (commands []string) {
	read := func(path ...string) string {
		text, err := os.ReadFile(filepath.Join(path...))
		require.NoError(t, err)
		return string(text)
	}
	pid := strings.TrimSpace(read(n.Dir, "ovs-vswitchd.pid"))
	mainThread := func() (used time.Duration) {
		_, err := fmt.Sscan(read("/proc", pid, "task", pid, "schedstat"), &used)
		require.NoError(t, err)
		return used
	}
	logged, used := len(read(n.Dir, "ovs-vswitchd.log")), mainThread()
	began := time.Now()
	assert.Equal(t, "all", n.requireHealthy(t).Connections)
	t.Logf("%s, a check took %v, and ovs-vswitchd's main thread %v", when, time.Since(began), mainThread()-used)
	request := regexp.MustCompile(`received request ([\w/-]+)`)
	for _, line := range request.FindAllStringSubmatch(read(n.Dir, "ovs-vswitchd.log")[logged:], -1) {
		commands = append(commands, line[1])
	}
	slices.Sort(commands)
	return commands
}
