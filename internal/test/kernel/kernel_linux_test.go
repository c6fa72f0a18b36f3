package kernel

import (
	"flag"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/kballard/go-shellquote"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/internal/cli"
	"github.com/ovnverify/ovnverify/internal/test/fixture"
	"github.com/ovnverify/ovnverify/internal/test/guest"
	"github.com/ovnverify/ovnverify/ovntest"
)

var (
	inGuest = flag.Bool("in-guest", false, "run the cases, which change the kernel's settings; only the guest passes it")
	entries = flag.Int("entries", 1000, "how many connections to make before a check's cost is measured")
)

// TestMain is also the guest's ovnverify, which spares a second build.
func TestMain(m *testing.M) {
	if filepath.Base(os.Args[0]) == "ovnverify" {
		os.Exit(cli.Main())
	}
	os.Exit(m.Run())
}

func TestKernel(t *testing.T) {
	if !*inGuest {
		runInGuest(t)
		return
	}
	n := startNode(t)
	t.Run("a healthy node", n.testHealthy)
	t.Run("a user who is not root", n.testUser)
	t.Run("a downed veth", n.testDownedVeth)
	t.Run("connections to an old backend", n.testOldBackend)
	t.Run("an entry older than its VIP", n.testOlderThanVIP)
	t.Run("a full zone", n.testFullZone)
	t.Run("a full table", n.testFullTable)
	t.Run("many entries", n.testManyEntries)
	t.Run("the stale reject and its cure", n.testStaleReject)
}

func runInGuest(t *testing.T) {
	g := guest.New(t, "test-kernel")
	self, err := os.Executable()
	require.NoError(t, err)
	g.AddProgram("kernel.test", self)
	job := []string{"/kernel.test", "-in-guest", "-test.v"}
	for _, name := range []string{"test.run", "entries"} {
		job = append(job, "-"+name+"="+flag.Lookup(name).Value.String())
	}
	require.NoError(t, g.Run("ln /kernel.test /usr/bin/ovnverify\n"+shellquote.Join(job...), os.Stdout))
}

func (n *node) testHealthy(t *testing.T) {
	n.awaitAnswer(t, "tcp", "[fd00:96::20]:80", n.first)
	report := n.requireHealthy(t)
	assert.Equal(t, 2, report.Summary.VIPs)
	assert.Equal(t, "all", report.Connections)
	assert.Empty(t, reportOf(t, n.command(t, "audit")).Findings)
}

func (n *node) testUser(t *testing.T) {
	output, status := outcome(t, asNobody(n.command(t, "check")))
	assert.Equal(t, 2, status, output)
	assert.Contains(t, output, "permission denied")
	assert.Contains(t, output, "root", "it says what to do")

	report := reportOf(t, n.unprivileged(t, n.command(t, "check")))
	assert.Equal(t, diff.OK, report.Verdict, "the sockets are enough")
	assert.Equal(t, "none", report.Connections)
}

func (n *node) testDownedVeth(t *testing.T) {
	require.NoError(t, ipBatch("link set "+n.first.Name+" down"))
	n.Run("ovs-vsctl", "wait-until", "Interface", n.first.Name, "link_state=down")
	_, err := n.client.connect("tcp", webVIP)
	require.Error(t, err)
	output, status := outcome(t, n.command(t, "check"))
	assert.Equal(t, 1, status, output)
	assert.Contains(t, output, n.first.Name)
	assert.Regexp(t, `link.* down`, output)

	require.NoError(t, ipBatch("link set "+n.first.Name+" up"))
	n.Run("ovs-vsctl", "wait-until", "Interface", n.first.Name, "link_state=up")
	n.awaitAnswer(t, "tcp", webVIP, n.first)
	n.requireHealthy(t)
}

func (n *node) testStaleReject(t *testing.T) {
	const vip = "10.96.0.21:80"
	n.StageStaleReject(ovntest.Service{Name: "shop/db", VIPs: map[string]string{vip: n.second.backend()}})
	fixture.LoseUpdate(t, n.Node)
	eventually(t, func(t *assert.CollectT) {
		_, err := n.client.connect("tcp", vip)
		assert.ErrorIs(t, err, syscall.ECONNREFUSED)
	})
	output, status := outcome(t, n.command(t, "check"))
	require.Equal(t, 1, status, output)
	assert.Contains(t, output, "punted shop/db")
	assert.NotContains(t, output, "shop/web")

	lasting, err := n.client.dial("tcp", webVIP)
	require.NoError(t, err)
	defer lasting.Close()
	n.cure(t, output)
	eventually(t, func(t *assert.CollectT) { assert.False(t, n.Running(ovntest.Controller)) })
	n.Restart(ovntest.Controller) // as the kubelet would
	n.Sync()
	n.awaitAnswer(t, "tcp", vip, n.second)
	n.requireHealthy(t)
	eventually(t, func(t *assert.CollectT) {
		_, err := ask(lasting)
		assert.NoError(t, err, "the cure spares other connections")
	})
}
