package e2e

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify"
	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/ovntest"
)

// enter is a command prefix with only the node's environment, as a pod has.
func (l lab) enter() []string { return slices.Concat([]string{"env", "-i"}, l.Env()) }

// commandsIn lists those of one call, which may be a batch.
func commandsIn(argv []string) []string {
	if len(argv) > 6 && argv[3] == "#" {
		return argv[6:]
	}
	return []string{strings.Join(argv, " ")}
}

// exec tells seen, if it is not nil, of each command.
func (l lab) exec(seen func(string)) ovnverify.ExecFunc {
	var mu sync.Mutex
	return func(ctx context.Context, argv []string, stdout io.Writer) error {
		if seen != nil {
			mu.Lock()
			for _, command := range commandsIn(argv) {
				seen(command)
			}
			mu.Unlock()
		}
		return ovnverify.Command(l.enter()...)(ctx, argv, stdout)
	}
}

func TestExecGivesTheSameFindings(t *testing.T) {
	t.Parallel()
	l := startFaulty(t)
	direct := l.check()
	for name, exec := range map[string]ovnverify.ExecFunc{
		"as kubectl": l.exec(nil),
		"as ssh":     ovnverify.Command(append(l.enter(), "sh", "-c", `eval "$*"`, "ssh")...),
	} {
		config := ovnverify.Config{Exec: exec, Settle: ovnverify.OneSample}
		assert.Equal(t, direct, check(t, config), name)

		var capture bytes.Buffer
		_, err := ovnverify.Capture(t.Context(), config, &capture)
		require.NoError(t, err)
		assert.Equal(t, direct, files{"c": capture.String()}.check(t), name)

		config.Service, config.Trace = "demo/sticky", true
		assert.Equal(t, diff.OK, check(t, config).Verdict, name)
		x, err := ovnverify.Explain(t.Context(), config, "demo/postgres")
		require.NoError(t, err)
		assert.Contains(t, x.String(), "ofproto/trace agrees", name)
	}
}

func TestExecSparesTheSwitchAWideGroup(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{})
	wide := service("wide", "172.30.0.1:80", backendList(0, 1000))
	l.add(wide, service("middling", "172.30.0.2:80", backendList(2000, 400)), service("small", "172.30.0.3:80", "10.244.1.4:80"))
	config := ovnverify.Config{Settle: ovnverify.OneSample, Exec: l.exec(func(command string) {
		assert.False(t, strings.HasSuffix(command, "dump-groups br-int"), "asked for all groups")
	})}
	unverified := []string{"unverified 172.30.0.1:80 GR_node1", "unverified 172.30.0.1:80 node1"}
	assert.Equal(t, unverified, listed(check(t, config), func(f diff.Finding) bool { return f.Severity != diff.Info }))

	l.OFCtl("add-group", "br-int", "group_id=999,type=select,bucket=ct(commit,nat(dst=10.9.9.9:80))")
	assert.Contains(t, warningsOf(check(t, config)), "orphan-group")
	l.OFCtl("del-groups", "br-int", "group_id=999")

	// The bridge's own statistics guard too, when the intent has shrunk.
	l.Pause(ovntest.Controller)
	l.nb("lb-del Service_demo/middling_TCP_cluster")
	l.SetBackends(wide, "172.30.0.1:80", "10.244.1.4:80")
	assert.Equal(t, unverified, warningsOf(check(t, config)))
	assert.Equal(t, "pod1", l.Send(ovntest.Packet{To: "172.30.0.3:80"}).Pod, "ovs-vswitchd is alive")
}

func TestExecAsksForGroupsInBatches(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{})
	l.add(append(manyServices(100, 1), service("wide", "172.31.0.1:80", backendList(1000, 300)))...)
	l.removeBucket(l.vipFlow("node1", "172.30.0.7:80"))
	want, commands := l.check(), 0
	require.Equal(t, diff.Broken, want.Verdict)
	counting := l.exec(func(command string) { commands += strings.Count(command, "dump-groups") })
	assert.Equal(t, want.Findings, check(t, ovnverify.Config{Exec: counting, Settle: ovnverify.OneSample}).Findings)
	assert.LessOrEqual(t, commands, 4)

	for name, exec := range map[string]ovnverify.ExecFunc{
		"as ssh": ovnverify.Command(append(l.enter(), "sh", "-c", `eval "$*"`, "ssh")...),
		"without a shell": func(ctx context.Context, argv []string, stdout io.Writer) error {
			if argv[0] == "sh" {
				return errors.New("executable file not found")
			}
			return l.exec(nil)(ctx, argv, stdout)
		},
	} {
		assert.Equal(t, want.Findings, check(t, ovnverify.Config{Exec: exec, Settle: ovnverify.OneSample}).Findings, name)
	}
}

func TestExecReadsALargeBridgeTableByTable(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{})
	l.add(manyServices(400, 75)...)
	config := ovnverify.Config{Settle: ovnverify.OneSample, Timeout: l.config().Timeout, Exec: l.exec(func(command string) {
		assert.False(t, strings.HasSuffix(command, "dump-flows br-int"), "asked for all flows")
	})}
	assert.Equal(t, l.requireOK(), check(t, config))
}

func TestExecThatLosesOutputRaisesNoAlarm(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{})
	l.add(service("web", "172.30.0.1:80", "10.244.1.4:80"))
	for _, filter := range []string{"grep -v reply | head -n 200", "grep -v group:"} {
		lossy := ovnverify.Command(append(l.enter(), "sh", "-c", `case "$*" in *dump-flows*) "$@" | `+filter+`;; *) "$@";; esac`, "sh")...)
		report := check(t, ovnverify.Config{Exec: lossy, Settle: ovnverify.OneSample})
		assert.Equal(t, diff.Unknown, report.Verdict, filter)
		assert.Contains(t, report.String(), "lost on its way", filter)
	}
}

func TestExecFindsAFaultWhileALearnedFlowExpires(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{})
	l.add(service("web", "172.30.0.1:80", "10.244.1.4:80"))
	l.remove(l.vipFlow("node1", "172.30.0.1:80"))
	l.OFCtl("add-flow", "br-int", "table=200,idle_timeout=600,actions=drop")
	expiring := func(ctx context.Context, argv []string, stdout io.Writer) error {
		if strings.Contains(strings.Join(argv, " "), "dump-flows") {
			l.OFCtl("del-flows", "br-int", "table=200")
		}
		return l.exec(nil)(ctx, argv, stdout)
	}
	assert.Equal(t, []string{"flow-missing 172.30.0.1:80 node1"}, errorsOf(check(t, ovnverify.Config{Exec: expiring, Settle: ovnverify.OneSample})))
}

func TestExecKeepsDatabaseTextFromTheShell(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{})
	l.Stop(ovntest.Controller)
	l.Run("ovs-vsctl", "--no-wait", "add-br", "$(oops)", "--", "set", "Open_vSwitch", ".", `external_ids:ovn-bridge="$(oops)"`)
	_, err := ovnverify.Check(t.Context(), ovnverify.Config{Exec: l.exec(func(command string) { assert.NotContains(t, command, "oops") })})
	assert.ErrorContains(t, err, "not safe in a command")
}

func TestExecLeavesAStalledSwitchAlone(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{})
	l.add(manyServices(10, 1)...)
	var asked atomic.Int32
	_, err := ovnverify.Check(t.Context(), ovnverify.Config{Exec: func(ctx context.Context, argv []string, stdout io.Writer) error {
		if strings.Contains(strings.Join(argv, " "), "dump-group") {
			asked.Add(1)
			return context.DeadlineExceeded
		}
		return l.exec(nil)(ctx, argv, stdout)
	}})
	require.ErrorIs(t, err, context.DeadlineExceeded)
	assert.EqualValues(t, 1, asked.Load())
}

func TestExecTellsAFailureFromAnAbsentDatabase(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{})
	for _, failing := range []string{"Port_Binding", "ovnsb_db.sock", " "} {
		_, err := ovnverify.Check(t.Context(), ovnverify.Config{Exec: func(ctx context.Context, argv []string, stdout io.Writer) error {
			if strings.Contains(strings.Join(argv, " "), failing) {
				return errors.New("connection lost")
			}
			return l.exec(nil)(ctx, argv, stdout)
		}})
		require.ErrorContains(t, err, "connection lost")
		assert.NotContains(t, err.Error(), "give its address")
	}
	_, err := ovnverify.Check(t.Context(), ovnverify.Config{Exec: l.exec(nil), NB: l.SB, OVS: l.Dir})
	assert.ErrorContains(t, err, `"OVN_Southbound" instead`)
}
