package e2e

import (
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify"
	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/internal/test/fixture"
	"github.com/ovnverify/ovnverify/ovntest"
)

var deliveryKinds = []diff.Kind{diff.VIPUnreachable, diff.BackendUnreachable, diff.ReplyLost}

// wiredServices have a backend of each kind. Those at the edge are dialled from outside too.
var wiredServices = []ovntest.Service{
	{Name: "demo/local", VIPs: map[string]string{"172.30.0.1:80": "10.244.1.6:8080", "[fd02::1]:80": "[fd00:1::6]:8080"}},
	{Name: "demo/dns", Protocol: "udp", VIPs: map[string]string{"172.30.0.2:53": "10.244.1.7:5353", "[fd02::2]:53": "[fd00:2::3]:5353"}},
	{Name: "demo/remote", VIPs: map[string]string{"172.30.0.3:80": "10.244.2.3:8080"}},
	{Name: "demo/outside", VIPs: map[string]string{"172.30.0.4:80": "172.18.0.50:8080", "[fd02::4]:80": "[fc00:18::32]:8080"}},
	{Name: "demo/edge-port", VIPs: map[string]string{"172.18.0.2:30080": "10.244.1.7:8080", "[fc00:18::2]:30080": "[fd00:2::4]:8080"}},
	{Name: "demo/edge-floating", VIPs: map[string]string{"172.18.0.30:80": "10.244.2.4:8080", "[fc00:18::30]:80": "[fd00:1::7]:8080"}},
}

// A wiredLab has both nodes and the outside. pod0 to pod2 are clients, and
// pod3 and pod4, which have port security, are backends.
type wiredLab struct {
	lab
	remote *ovntest.Node
}

func startWired(t *testing.T) wiredLab {
	t.Helper()
	l := start(t, ovntest.Config{Pods: 3})
	remote := l.StartRemote()
	l.AddOutside()
	l.AddPod()
	l.AddPod()
	l.add(wiredServices...)
	return wiredLab{l, remote}
}

// A connection is a real one, with the datapath that balances it.
type connection struct {
	ovntest.Packet
	datapath string
}

func wiredConnections() (all []connection) {
	for _, s := range wiredServices {
		for _, vip := range slices.Sorted(maps.Keys(s.VIPs)) {
			all = append(all, connection{ovntest.Packet{To: vip, Protocol: s.Protocol}, "node1"})
			if strings.Contains(s.Name, "edge") {
				all = append(all, connection{ovntest.Packet{To: vip, Protocol: s.Protocol, FromOutside: true}, "GR_node1"})
			}
		}
	}
	return all
}

// fromPod finds the one client of a finding that spares the others.
var fromPod = regexp.MustCompile(`: from pod(\d+), `)

// hasError reports whether r calls a connection broken, by one of the kinds if any are given.
func hasError(r *diff.Report, c connection, kinds ...diff.Kind) bool {
	return slices.ContainsFunc(r.Findings, func(f diff.Finding) bool {
		if f.Kind == diff.ClientCutOff && !strings.HasPrefix(f.Message, fmt.Sprint("pod", c.Pod, " ")) {
			return false
		}
		if from := fromPod.FindStringSubmatch(f.Message); from != nil && from[1] != fmt.Sprint(c.Pod) {
			return false
		}
		return f.Severity == diff.Error && (f.VIP == c.To || f.VIP == "") && f.Datapath == c.datapath && (kinds == nil || slices.Contains(kinds, f.Kind))
	})
}

// requireAgreement requires an error for just the connections that really
// fail. A router that has no way in from outside gets only a warning.
func (l wiredLab) requireAgreement(report *diff.Report) {
	l.t.Helper()
	for _, c := range wiredConnections() {
		warned := slices.Contains(warningsOf(report), fmt.Sprint(diff.VIPUnreachable, " ", c.To, " ", c.datapath))
		require.Equal(l.t, !l.RoundTrip(c.Packet).Answered, warned || hasError(report, c), "%+v\n%s", c, report)
	}
}

// loseFlows deletes the flows of the logical flows whose line in lflow-list fits a pattern.
func (l lab) loseFlows(datapath, pattern string) {
	l.t.Helper()
	found := regexp.MustCompile(`uuid=(\w+).*`+pattern).FindAllStringSubmatch(l.Run("ovn-sbctl", "--uuid", "lflow-list", datapath), -1)
	require.NotEmpty(l.t, found, pattern)
	for _, parts := range found {
		l.OFCtl("del-flows", "br-int", fmt.Sprintf("%scookie=%s/-1", l.metadata(datapath), parts[1]))
	}
}

func (l lab) ofport(name string) string {
	l.t.Helper()
	return strings.TrimSpace(l.Run("ovs-vsctl", "get", "Interface", name, "ofport"))
}

// awaitPort waits until a port of the node's bridges exists, or does not.
func awaitPort(t *testing.T, node *ovntest.Node, name string, exists bool) {
	t.Helper()
	eventually(t, func(context.Context) error {
		if ports := node.Run("ovs-vsctl", "list-ports", "br-int"); strings.Contains(ports, name) != exists {
			return fmt.Errorf("waiting for %s, among %s", name, ports)
		}
		return nil
	})
	node.Sync()
}

// endStartupDelay has a new ovn-controller delete patch ports at once, in the releases that wait.
func (l lab) endStartupDelay() {
	l.t.Helper()
	const command = "debug/ignore-startup-delay"
	if strings.Contains(l.Control(ovntest.Controller, "list-commands"), command) {
		l.Control(ovntest.Controller, command)
	}
}

func (l wiredLab) mapPhysnet(bridge string) {
	l.t.Helper()
	l.endStartupDelay()
	mappings := "other:br-phys"
	if bridge != "" {
		mappings += ",physnet:" + bridge
	}
	l.Run("ovs-vsctl", "set", "Open_vSwitch", ".", fmt.Sprintf("external_ids:ovn-bridge-mappings=%q", mappings))
	awaitPort(l.t, l.Node, "patch-br-int-to-uplink", bridge == "br-ex")
}

// requireEveryPathAgrees holds a live report against those through the node's
// tools, from a capture, from a watch, and about one Service or VIP.
func (l wiredLab) requireEveryPathAgrees(live *diff.Report, w *running, about diff.Finding, capture string) {
	l.t.Helper()
	alarms := func(r *diff.Report, vip string) (lines []string) {
		for _, f := range r.Findings {
			if f.Severity != diff.Info && (vip == "" || f.VIP == vip) {
				lines = append(lines, fmt.Sprintln(f, f.Layer, f.Want, f.Have, f.Remedy))
			}
		}
		return lines
	}
	want := alarms(live, "")
	require.Equal(l.t, want, alarms(check(l.t, ovnverify.Config{Exec: l.exec(nil), Settle: ovnverify.OneSample}), ""), "through exec")
	require.Equal(l.t, want, alarms(check(l.t, ovnverify.Config{From: []string{capture}}), ""), "from a capture")
	w.until(func(s seen) bool { return s.latest.Err == nil && slices.Equal(want, alarms(s.latest.Report, "")) })

	byService, byVIP := l.config(), l.config()
	byService.Service, byVIP.VIP = about.Service, about.VIP
	require.Equal(l.t, alarms(live, about.VIP), alarms(check(l.t, byService), about.VIP), "of one Service")
	require.Equal(l.t, alarms(live, about.VIP), alarms(check(l.t, byVIP), about.VIP), "of one VIP")
}

// An album is captures of one node, which the delivery package's own tests
// replay without a daemon. With -update, a test that passes replaces its album.
type album struct {
	lab
	captures fixture.Files
}

func (l lab) newAlbum(name string) album {
	a := album{l, fixture.Files{}}
	l.t.Cleanup(func() {
		if *update && !l.t.Failed() {
			a.captures.SaveAlbum(l.t, filepath.Join(fixture.Root(), "internal", "check", "delivery", "testdata", name+".tar.xz"))
		}
	})
	return a
}

// add captures the node as it is, and returns the file.
func (a album) add(name string) string {
	a.t.Helper()
	path := filepath.Join(a.t.TempDir(), "capture.tar.gz")
	_, err := ovnverify.CaptureFile(a.t.Context(), a.config(), path, false)
	require.NoError(a.t, err)
	for member, content := range fixture.Members(a.t, path) {
		a.captures[name+"/"+member] = string(content)
	}
	return path
}
