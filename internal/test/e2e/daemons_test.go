package e2e

import (
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify"
	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/ovntest"
)

// everyWay has a config for each way to read the node.
func (l lab) everyWay() map[string]ovnverify.Config {
	return map[string]ovnverify.Config{
		"live": l.config(), "exec": {Exec: l.exec(nil), Settle: ovnverify.OneSample}, "capture": recaptured(l.t, l.config()),
	}
}

// runAdvised runs the command that a remedy ends with.
func (l lab) runAdvised(remedy string) {
	l.t.Helper()
	_, line, found := strings.Cut(remedy, "To do that: ")
	require.True(l.t, found, remedy)
	words := strings.Fields(line)
	l.Run(words[0], words[1:]...)
}

func TestADaemonThatIsNotAtWork(t *testing.T) {
	t.Parallel()
	exit := func(l lab, daemon ovntest.Daemon) {
		l.Control(daemon, "exit")
		l.await("its exit", func() bool { return !l.Running(daemon) })
	}
	for says, c := range map[string]struct {
		stage func(lab)
		// cure is nil if the remedy has a command.
		cure func(lab)
	}{
		"ovn-controller is not running": {lab.exitForRestart, lab.heal},
		"ovn-controller is paused":      {stage: func(l lab) { l.Pause(ovntest.Controller) }},
		"ovn-northd is paused":          {stage: func(l lab) { l.Pause(ovntest.Northd) }},
		"ovn-northd is not running": {
			func(l lab) { exit(l, ovntest.Northd) }, func(l lab) { l.Restart(ovntest.Northd) },
		},
	} {
		t.Run(says, func(t *testing.T) {
			t.Parallel()
			l := start(t, ovntest.Config{})
			l.add(web)
			c.stage(l)
			require.True(t, l.connects(webVIP), "today's flows work")
			for way, config := range l.everyWay() {
				report := check(t, config)
				assert.Equal(t, diff.OK, report.Verdict, way)
				assert.Equal(t, []string{"daemon-down"}, listed(report, func(diff.Finding) bool { return true }), way)
				headline, _, _ := strings.Cut(report.String(), "\n")
				assert.Contains(t, headline, says, way)
			}
			require.ErrorContains(t, ovnverify.ExpectConsistent(t.Context(), l.config()), says)

			l.AddServices(service("new", newVIP, "10.244.1.4:80"))
			var report *diff.Report
			l.await("the fault", func() bool {
				report = l.check()
				last := report.Findings[len(report.Findings)-1]
				return report.Verdict == diff.Broken && report.Findings[0].Remedy == last.Remedy
			})
			if c.cure != nil {
				c.cure(l)
			} else {
				l.runAdvised(report.Findings[0].Remedy)
			}
			l.Sync()
			assert.Empty(t, l.requireOK().Findings)
			assert.True(t, l.connects(newVIP))
		})
	}
}

func TestBothDaemonsKilled(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{})
	l.add(web)
	l.signalController(syscall.SIGKILL) // which leaves its pid file
	l.await("its end", func() bool { return !l.Running(ovntest.Controller) })
	l.Stop(ovntest.Northd)
	for way, config := range l.everyWay() {
		assert.Contains(t, check(t, config).String(), "ovn-controller is not running, ovn-northd is not running\n", way)
		require.Error(t, ovnverify.ExpectConsistent(t.Context(), config), way)
		require.Error(t, ovnverify.ExpectAudited(t.Context(), config), way)
	}
}

func TestFlowsThatAreNeverRestored(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{})
	l.add(web)
	l.Run("ovs-vsctl", "set", "Open_vSwitch", ".", "other_config:flow-restore-wait=true")
	assert.Contains(t, l.requireOK().String(), "after its next start")
	require.True(t, l.connects(webVIP), "the setting does nothing to a running ovs-vswitchd")

	l.Restart(ovntest.Switch)
	l.heal()
	require.False(t, l.connects(webVIP))
	var remedy string
	for way, config := range l.everyWay() {
		report := check(t, config)
		require.Equal(t, []string{"bridge-not-forwarding"}, errorsOf(report), way)
		remedy = report.Findings[0].Remedy
	}

	l.runAdvised(remedy)
	l.Sync()
	l.requireOK()
	assert.True(t, l.connects(webVIP))
}

// From a container that shares the daemons' folder but not their process ids, appctl calls their pid files stale.
func TestDaemonsSeenFromAnotherPIDNamespace(t *testing.T) {
	t.Parallel()
	unshare := []string{"unshare", "--user", "--map-root-user", "--pid", "--fork"}
	if err := exec.CommandContext(t.Context(), unshare[0], append(unshare[1:], "true")...).Run(); err != nil {
		t.Skip("no pid namespace can be made:", err)
	}
	l := start(t, ovntest.Config{})
	l.add(web)
	config := ovnverify.Config{Exec: ovnverify.Command(append(unshare, l.enter()...)...), Settle: ovnverify.OneSample}
	assert.Empty(t, check(t, config).Findings)
	l.Pause(ovntest.Northd)
	assert.Contains(t, check(t, config).String(), "; ovn-northd is paused\n")
}

func TestADaemonThatIsBeingRestartedIsNotDown(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{})
	l.add(web)
	l.Stop(ovntest.Northd)
	config := l.config()
	config.Settle = 100 * time.Millisecond
	assert.Equal(t, []string{"daemon-down"}, listed(check(t, config), func(diff.Finding) bool { return true }))
	config.Settle, config.Settling = time.Hour, func(int, time.Duration) { l.Restart(ovntest.Northd) }
	assert.Empty(t, check(t, config).Findings)
}
