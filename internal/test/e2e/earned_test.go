package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify"
	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/internal/test/fixture"
	"github.com/ovnverify/ovnverify/ovntest"
)

const soleVIP = "172.30.0.1:80"

// startWeb has three pods. The last is the backend of demo/web.
func startWeb(t *testing.T) lab {
	t.Helper()
	l := start(t, ovntest.Config{Pods: 3})
	l.add(service("web", soleVIP, "10.244.1.5:8080"))
	l.requireOK()
	return l
}

func (l lab) reachesWeb(pod int) bool {
	return l.RoundTrip(ovntest.Packet{To: soleVIP, Pod: pod}).Answered
}

func TestAForeignFlowOnAPodsWay(t *testing.T) {
	t.Parallel()
	l := startWeb(t)
	for _, c := range []struct {
		match, actions string
		works          bool
		want           diff.Verdict
		errors         []string
	}{
		{"table=0,priority=32768", "NORMAL", false, diff.Broken, []string{"foreign-flow " + soleVIP + " node1"}},
		{"table=0,priority=32768,in_port=pod1", "NORMAL", false, diff.Broken, []string{"foreign-flow node1"}},
		{"table=10,priority=65535,ip,nw_src=10.244.1.4", "NORMAL", false, diff.Broken, []string{"foreign-flow node1"}},
		{"table=65,priority=65535", "set_field:0->reg0,ALL,resubmit(,250)", true, diff.Unknown, []string{}},
		{"table=10,priority=65535,ip", "resubmit(,11)", true, diff.OK, []string{}},
	} {
		l.put(flow{match: c.match}, c.actions)
		report := l.check()
		if c.want != diff.Unknown {
			require.Equal(t, c.works, l.reachesWeb(1), c.match)
		}
		require.Equal(t, c.want, report.Verdict, "%s\n%s", c.match, report)
		assert.Equal(t, c.errors, errorsOf(report), c.match)
		if c.want != diff.OK {
			assert.Contains(t, report.Findings[0].Flow, c.actions[strings.LastIndex(c.actions, ")")+1:], "it is quoted")
		}
		l.remove(flow{match: c.match})
	}

	l.put(flow{match: "table=0"}, "NORMAL")
	l.heal()
	require.True(t, l.reachesWeb(1))
	l.requireOK()
}

// The dummy datapath passes packets all the same, so there is no real one to hold this against.
func TestABackendWhoseLinkIsDown(t *testing.T) {
	t.Parallel()
	l := startWeb(t)
	setLink := func(state string) {
		l.Control(ovntest.Switch, "netdev-dummy/set-admin-state", "pod2", state)
		l.Run("ovs-vsctl", "wait-until", "Interface", "pod2", "link_state="+state)
	}
	setLink("down")
	want := []string{"backend-unreachable " + soleVIP + " node1"}
	assert.Equal(t, want, errorsOf(l.check()))
	assert.Contains(t, warningsOf(l.check()), "client-cut-off node1")
	capture := filepath.Join(t.TempDir(), "capture.tar.gz")
	_, err := ovnverify.CaptureFile(t.Context(), l.config(), capture, false)
	require.NoError(t, err)
	assert.Equal(t, want, errorsOf(check(t, ovnverify.Config{From: []string{capture}})))
	setLink("up")
	l.requireOK()
}

func TestOnlyAnIdleNodeIsOKWithNothingToFollow(t *testing.T) {
	t.Parallel()
	l := startWeb(t)
	for i := range 3 {
		l.Unplug(l.Pod(i))
	}
	assert.Equal(t, diff.Unknown, l.check().Verdict, "all pods are unplugged")

	l.Plug(l.Pod(0))
	for _, table := range []string{"Logical_Router", "Logical_Switch", "Load_Balancer_Group", "Load_Balancer"} {
		l.NBCtl("--all", "destroy", table)
	}
	l.Sync()
	assert.Equal(t, diff.Unknown, l.check().Verdict, "a pod is plugged in, and the database is empty")

	l.Run("ovs-vsctl", "del-port", "pod0")
	l.Sync()
	l.requireOK()
	config := l.config()
	config.Kubernetes.Objects = fixture.Cluster(fixture.Service("demo/web", "172.30.0.1"))
	assert.Equal(t, diff.Unknown, check(t, config).Verdict, "Kubernetes has a Service")
}

// The delivery package does the same to saved files, which have each database in one record.
func TestAFaultIsNeverOKWhenASourceFails(t *testing.T) {
	t.Parallel()
	l := startWeb(t)
	l.OFCtl("del-flows", "br-int", "out_port="+l.ofport("pod2"))
	require.False(t, l.reachesWeb(0))
	require.Equal(t, diff.Broken, l.check().Verdict)
	neverOK := func(what string, config ovnverify.Config) {
		if report, err := ovnverify.Check(t.Context(), config); err == nil {
			assert.NotEqual(t, diff.OK, report.Verdict, "%s\n%s", what, report)
		}
	}

	for name, address := range map[string]func(*ovnverify.Config) *string{
		"northbound": func(c *ovnverify.Config) *string { return &c.NB },
		"southbound": func(c *ovnverify.Config) *string { return &c.SB },
		"local":      func(c *ovnverify.Config) *string { return &c.OVS },
	} {
		for _, limit := range []int64{0, 2_000, 20_000} {
			config := l.config()
			socket := filepath.Base(*address(&config))
			path, _ := l.faultyPeer(fmt.Sprint(name, limit), socket, limit, false)
			*address(&config) = "unix:" + path
			neverOK(fmt.Sprintf("%s ends after %d bytes", name, limit), config)
		}
	}
	for _, limit := range []int64{0, 2_000, 20_000} {
		config := l.config()
		config.Bridge, _ = l.faultyPeer(fmt.Sprint(limit, ".mgmt"), "br-int.mgmt", limit, false)
		neverOK(fmt.Sprintf("the bridge ends after %d bytes", limit), config)
	}

	// A database's file is a log, and a cut between two records leaves an earlier state.
	files := fixture.Files{
		"flows.txt": l.OFCtl("--no-names", "dump-flows", "br-int"), "groups.txt": l.OFCtl("dump-groups", "br-int"),
	}
	databases, err := filepath.Glob(filepath.Join(l.Dir, "*.db"))
	require.NoError(t, err)
	require.Len(t, databases, 3)
	for _, path := range databases {
		content, err := os.ReadFile(path)
		require.NoError(t, err)
		files[filepath.Base(path)] = string(content)
	}
	for _, path := range databases {
		name := filepath.Base(path)
		whole := files[name]
		for cut := whole; strings.Contains(cut, "\nOVSDB JSON "); {
			cut = cut[:strings.LastIndex(cut, "\nOVSDB JSON ")+1]
			files[name] = cut
			neverOK(fmt.Sprintf("%s cut at %d", name, len(cut)), ovnverify.Config{From: []string{files.Folder(t)}})
		}
		files[name] = whole
	}
}
