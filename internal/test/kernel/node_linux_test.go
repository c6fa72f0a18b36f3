package kernel

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/ovntest"
)

// A node is shared by all cases, since it is slow to start. Each leaves it healthy.
type node struct {
	*ovntest.Node
	client, first, second *pod
	// leaving is deleted by one case.
	leaving *pod
}

const webVIP = "10.96.0.20:80"

func startNode(t *testing.T) *node {
	t.Helper()
	n := &node{Node: ovntest.Start(t, ovntest.Config{Pods: 4})}
	n.Stop(ovntest.Switch) // it has a dummy datapath
	n.client = startPod(t, n.Pod(0))
	n.first = startPod(t, n.Pod(1))
	n.second = startPod(t, n.Pod(2))
	n.leaving = startPod(t, n.Pod(3))
	n.Spawn(ovntest.Switch, "ovs-vswitchd")

	n.AddServices(ovntest.Service{Name: "shop/web", VIPs: map[string]string{
		webVIP: n.first.backend(), "[fd00:96::20]:80": n.first.backend6(),
	}})
	n.Sync()
	n.awaitAnswer(t, "tcp", webVIP, n.first)
	require.FileExists(t, "/sys/class/net/ovs-system/ifindex", "the datapath is the kernel's")
	return n
}

func eventually(t *testing.T, condition func(*assert.CollectT)) {
	t.Helper()
	require.EventuallyWithT(t, condition, 2*time.Minute, 100*time.Millisecond)
}

// awaitAnswer waits until a backend answers the client's new connections.
func (n *node) awaitAnswer(t *testing.T, protocol, vip string, backend *pod) {
	t.Helper()
	eventually(t, func(t *assert.CollectT) {
		name, err := n.client.connect(protocol, vip)
		require.NoError(t, err)
		assert.Equal(t, backend.Name, name)
	})
}

// command returns ovnverify's, which takes one sample unless its arguments say otherwise.
func (n *node) command(t *testing.T, verb string, args ...string) *exec.Cmd {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "/usr/bin/ovnverify",
		slices.Concat([]string{verb, "--settle=0s", "--timeout=5m"}, args)...)
	cmd.Env = n.Env()
	return cmd
}

// outcome returns what a command prints, and its exit status.
func outcome(t *testing.T, cmd *exec.Cmd) (output string, status int) {
	t.Helper()
	var printed bytes.Buffer
	cmd.Stdout, cmd.Stderr = &printed, &printed
	if err := cmd.Run(); cmd.ProcessState == nil {
		require.NoError(t, err)
	}
	return printed.String(), cmd.ProcessState.ExitCode()
}

func reportOf(t *testing.T, cmd *exec.Cmd) *diff.Report {
	t.Helper()
	cmd.Args = append(cmd.Args, "-o", "json")
	output, _ := outcome(t, cmd)
	report := &diff.Report{}
	require.NoError(t, json.Unmarshal([]byte(output), report), output)
	return report
}

func (n *node) check(t *testing.T, args ...string) *diff.Report {
	t.Helper()
	return reportOf(t, n.command(t, "check", args...))
}

func (n *node) requireHealthy(t *testing.T) *diff.Report {
	t.Helper()
	report := n.check(t)
	require.Empty(t, report.Findings)
	require.Equal(t, diff.OK, report.Verdict)
	return report
}

// cure runs the cures that a report prints, in a shell, but for the start of a unit.
func (n *node) cure(t *testing.T, report string) {
	t.Helper()
	require.Contains(t, report, "  cure ")
	for line := range strings.Lines(report) {
		if command, ok := strings.CutPrefix(strings.TrimSpace(line), "cure "); ok && !strings.Contains(line, "systemctl") {
			t.Log("cure:", command)
			n.Run("sh", "-c", command)
		}
	}
}

// unprivileged has a command run as a user who may only use the node's sockets.
func (n *node) unprivileged(t *testing.T, cmd *exec.Cmd) *exec.Cmd {
	t.Helper()
	require.NoError(t, os.Chmod(n.Dir, 0o755))
	n.Run("sh", "-c", "chmod a+rw "+n.Dir+"/*")
	return asNobody(cmd)
}

func asNobody(cmd *exec.Cmd) *exec.Cmd {
	const nobody = 65534
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	return cmd
}
