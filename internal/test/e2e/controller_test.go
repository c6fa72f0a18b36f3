package e2e

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify"
	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/ovntest"
)

const newVIP = "172.30.0.2:80"

func (l lab) connects(vip string) bool {
	l.t.Helper()
	return l.Send(ovntest.Packet{To: vip}).Established
}

// exitForRestart is the first step of the cure, as a report prints it.
func (l lab) exitForRestart() {
	l.t.Helper()
	l.Run("ovn-appctl", "-t", "ovn-controller", "exit", "--restart")
	l.await("ovn-controller's exit", func() bool { return !l.Running(ovntest.Controller) })
}

func (l lab) await(what string, holds func() bool) {
	l.t.Helper()
	eventually(l.t, func(context.Context) error {
		if !holds() {
			return fmt.Errorf("waiting for %s", what)
		}
		return nil
	})
}

func (l lab) signalController(signal syscall.Signal) {
	l.t.Helper()
	pid, err := strconv.Atoi(strings.TrimSpace(l.file("ovn-controller.pid")))
	require.NoError(l.t, err)
	require.NoError(l.t, syscall.Kill(pid, signal))
}

// addNew adds a Service as far as the southbound database.
func (l lab) addNew() {
	l.t.Helper()
	l.AddServices(service("new", newVIP, "10.244.1.4:80"))
	l.NBCtl("--wait=sb", "sync")
}

// requireAdvice holds every error to a reason and a remedy, none of them a restart.
func requireAdvice(t *testing.T, report *diff.Report, because, remedy string) {
	t.Helper()
	require.Equal(t, diff.Broken, report.Verdict, "%s", report)
	for _, f := range report.Findings {
		assert.NotContains(t, f.Remedy, "Restart ovn-controller", "%s", report)
	}
	assert.Contains(t, report.Findings[0].Message, because)
	assert.Contains(t, report.Findings[0].Remedy, remedy)
}

// upgradeCentral moves the databases and ovn-northd to a newer OVN, and returns where that is installed.
func (l lab) upgradeCentral() (prefix string) {
	l.t.Helper()
	prefix = os.Getenv("OVNVERIFY_NEWER_OVN_PREFIX")
	if prefix == "" || l.Run(prefix+"/bin/ovn-northd", "--version") == l.Run("ovn-northd", "--version") {
		l.t.Skip("OVNVERIFY_NEWER_OVN_PREFIX does not name a newer OVN to upgrade to")
	}
	l.Stop(ovntest.Northd)
	l.Run("ovn-sbctl", "set", "SB_Global", ".", "options:northd_internal_version=upgrading")
	l.Run(prefix+"/bin/ovsdb-client", "convert", l.NB, prefix+"/share/ovn/ovn-nb.ovsschema")
	l.Run(prefix+"/bin/ovsdb-client", "convert", l.SB, prefix+"/share/ovn/ovn-sb.ovsschema")
	// Until they restart, the servers tell new clients the old schemas.
	l.Restart(ovntest.NorthboundDB)
	l.Restart(ovntest.SouthboundDB)
	l.Spawn(ovntest.Northd, prefix+"/bin/ovn-northd", "--ovnnb-db="+l.NB, "--ovnsb-db="+l.SB)
	l.NBCtl("--wait=sb", "sync")
	return prefix
}

func (l lab) upgradeController(prefix string) {
	l.t.Helper()
	l.exitForRestart()
	l.Spawn(ovntest.Controller, prefix+"/bin/ovn-controller")
	l.Sync()
}

func TestABridgeThatWaitsForItsUpgrade(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{})
	l.add(web)
	l.Run("ovs-vsctl", "set", "Open_vSwitch", ".", "external_ids:ovn-match-northd-version=true")
	newer := l.upgradeCentral()
	require.True(t, l.connects(webVIP))

	// Saved files say nothing of ovn-controller's release.
	files := ovnverify.Config{From: []string{l.Dir + "/ovnnb_db.db", l.Dir + "/ovnsb_db.db", l.Dir + "/conf.db", l.Dir + "/dump"}}
	dump := l.OFCtl("dump-flows", "br-int") + l.OFCtl("dump-groups", "br-int")
	require.NoError(t, os.WriteFile(l.Dir+"/dump", []byte(dump), 0o600))
	for name, config := range map[string]ovnverify.Config{
		"live": l.config(), "exec": {Exec: l.exec(nil), Settle: ovnverify.OneSample}, "capture": recaptured(t, l.config()), "files": files,
	} {
		for _, report := range []*diff.Report{check(t, config), audit(t, config)} {
			assert.Equal(t, diff.Unknown, report.Verdict, "%s: %s", name, report)
			assert.Contains(t, report.String(), "from before an upgrade", name)
			assert.NotRegexp(t, "Restart|=false", report.String(), name)
		}
	}

	l.addNew()
	require.False(t, l.connects(newVIP))
	report := l.check()
	assert.Equal(t, onBoth(diff.FlowMissing, newVIP), errorsOf(report))
	requireAdvice(t, report, "before its upgrade", "Finish the upgrade")

	l.upgradeController(newer)
	assert.True(t, l.connects(webVIP) && l.connects(newVIP))
	l.requireOK()
}

// This capture is of a waiting node with one lost flow, and keeps its verdict.
func TestALostFlowOnABridgeThatWaits(t *testing.T) {
	t.Parallel()
	report := check(t, ovnverify.Config{From: []string{filepath.Join("testdata", "ovn-controller-waits-for-its-northd.tar.gz")}})
	assert.Equal(t, []string{"flow-missing " + webVIP + " node1"}, errorsOf(report))
	requireAdvice(t, report, "before its upgrade", "Finish the upgrade")
}

func TestAControllerThatCannotParseItsNorthdsFlows(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{})
	l.add(web)
	newer := l.upgradeCentral()
	l.Sync()
	l.heal()
	require.False(t, l.connects(webVIP), "a restart does not help")
	for _, report := range []*diff.Report{l.check(), audit(t, l.config())} {
		assert.NotEqual(t, diff.OK, report.Verdict)
		assert.NotContains(t, report.String(), "Restart ovn-controller")
		assert.Contains(t, report.String(), "Finish the upgrade")
	}
	l.upgradeController(newer)
	assert.True(t, l.connects(webVIP))
	l.requireOK()
}

func TestTheRestartThatIsAdvisedLosesNothing(t *testing.T) {
	t.Parallel()
	l := startWired(t)
	identities := func() string {
		return l.Run("ovn-sbctl", "--bare", "--columns=_uuid", "find", "Chassis", "name="+l.Name) +
			l.Run("ovn-sbctl", "--bare", "--columns=chassis", "find", "Port_Binding", "logical_port=pod0") +
			l.Run("ovs-vsctl", "--bare", "--columns=_uuid", "find", "Interface", "type=geneve")
	}
	const remote = "172.30.0.3:80"
	before := identities()
	l.remove(l.vipFlow("node1", webVIP))
	require.Contains(t, l.check().Findings[0].Remedy, `"exit --restart"`)

	l.exitForRestart()
	assert.True(t, l.RoundTrip(ovntest.Packet{To: remote}).Answered, "while it is away")
	assert.Equal(t, before, identities())
	for _, config := range []ovnverify.Config{l.config(), {Exec: l.exec(nil), Settle: ovnverify.OneSample}, recaptured(t, l.config())} {
		requireAdvice(t, check(t, config), "ovn-controller is not running", "wait for it")
	}

	l.heal()
	assert.Equal(t, before, identities())
	l.requireAgreement(l.requireOK())
}

func TestNoRestartWhereItWouldNotHelp(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		// stage keeps a new Service from the bridge.
		stage           func(lab)
		because, remedy string
		logged          string
		cure            func(lab)
	}{
		"it was killed": {
			stage: func(l lab) { l.Stop(ovntest.Controller) }, because: "is not running", remedy: "start it", cure: lab.heal,
		},
		"it was suspended": {
			stage:   func(l lab) { l.signalController(syscall.SIGSTOP) },
			because: "stopped by a signal", remedy: "SIGCONT", cure: func(l lab) { l.signalController(syscall.SIGCONT) },
		},
		"it is busy": {
			stage: func(l lab) {
				var peers, words []string
				for i := range 3000 {
					peers = append(peers, fmt.Sprintf("11.0.%d.%d", i/120, i%120*2+1))
				}
				l.nb("create Address_Set name=all addresses=" + strings.Join(peers, ","))
				for i := range 1000 {
					words = append(words, "--", "acl-add", "node1", "to-lport", "1001", fmt.Sprintf("ip4.src == $all && tcp.dst == %d", i+1), "drop")
				}
				l.NBCtl(append([]string{"--wait=sb"}, words...)...)
			},
			because: "is busy", remedy: "Wait until",
		},
		"it cannot reach the database": {
			stage: func(l lab) {
				l.Run("ovs-vsctl", "set", "Open_vSwitch", ".", "external_ids:ovn-remote=unix:"+l.Dir+"/none.sock")
				l.await("its disconnection", func() bool { return strings.HasPrefix(l.Control(ovntest.Controller, "connection-status"), "not") })
			},
			because: "not connected", remedy: "ovn-remote",
			cure: func(l lab) { l.Run("ovs-vsctl", "set", "Open_vSwitch", ".", "external_ids:ovn-remote="+l.SB) },
		},
		"the datapath has no NAT": {
			stage:   func(l lab) { l.Control(ovntest.Switch, "dpif/set-dp-features", "br-int", "ct_state_nat", "false") },
			because: "refuses", remedy: "A restart does not help", logged: "NXBAC_CT_DATAPATH_SUPPORT",
			cure: func(l lab) { l.Control(ovntest.Switch, "dpif/set-dp-features", "br-int", "ct_state_nat", "true") },
		},
		"a table is full": {
			stage: func(l lab) {
				table, _, _ := strings.Cut(strings.TrimPrefix(l.vipFlow("node1", webVIP).match, "table="), ",")
				l.Run("ovs-vsctl", "--", "--id=@t", "create", "Flow_Table", "flow_limit=1", "overflow_policy=refuse",
					"--", "set", "Bridge", "br-int", "flow_tables:"+table+"=@t")
			},
			because: "refuses", remedy: "A restart does not help", logged: "OFPFMFC_TABLE_FULL",
			cure: func(l lab) { l.Run("ovs-vsctl", "clear", "Bridge", "br-int", "flow_tables") },
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := start(t, ovntest.Config{})
			l.add(web)
			c.stage(l)
			l.addNew()
			l.await("the log's line", func() bool { return strings.Contains(l.file("ovn-controller.log"), c.logged) })
			report := l.check()
			requireAdvice(t, report, c.because, c.remedy)
			if c.logged != "" {
				assert.Contains(t, strings.Join(report.Log, "\n"), c.logged)
				for _, config := range []ovnverify.Config{{Exec: l.exec(nil), Settle: ovnverify.OneSample}, recaptured(t, l.config())} {
					requireAdvice(t, check(t, config), c.logged, c.remedy)
				}
			}
			if c.cure != nil {
				c.cure(l)
				eventually(t, func(ctx context.Context) error { return ovnverify.ExpectConsistent(ctx, l.config()) })
				assert.True(t, l.connects(newVIP))
			}
		})
	}
}

func TestNoRestartOfAControllerThatRestartsDuringTheCheck(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{})
	l.add(web)
	lost, config := l.vipFlow("node1", webVIP), l.config()
	l.remove(lost)
	config.Settle = time.Second
	restart := sync.OnceFunc(func() {
		l.heal()
		l.remove(lost) // as if it had not got that far yet
	})
	config.Settling = func(int, time.Duration) { restart() }
	requireAdvice(t, check(t, config), "has just been restarted", "Wait until")
}

func TestAWatchsCaptureBlamesOnlyWhatHasLasted(t *testing.T) {
	t.Parallel()
	l := start(t, ovntest.Config{})
	l.add(web)
	l.Pause(ovntest.Controller)
	l.remove(l.vipFlow("node1", webVIP))
	config := ovnverify.WatchConfig{Config: l.config(), Interval: time.Hour, CaptureDir: t.TempDir()}
	config.Settle = time.Second
	// It comes after the first comparison, and so has not lasted when the lost flow has.
	addNew := sync.OnceFunc(l.addNew)
	config.Settling = func(int, time.Duration) { addNew() }
	for update := range ovnverify.Watch(t.Context(), config) {
		require.NoError(t, errors.Join(update.Err, update.CaptureErr))
		replayed := ovnverify.Config{From: []string{update.Capture}}
		assert.Equal(t, errorsOf(update.Report), errorsOf(check(t, replayed)))
		assert.Contains(t, errorsOf(update.Report), "flow-missing "+webVIP+" node1")
		assert.NotEqual(t, diff.OK, audit(t, replayed).Verdict)
		break
	}
}
