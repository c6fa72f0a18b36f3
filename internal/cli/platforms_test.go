package cli

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify/internal/test/fixture"
	"github.com/ovnverify/ovnverify/ovntest"
)

// These tests read what the command prints on rows of OpenStack, Incus and Kube-OVN.

func transcript(t *testing.T, node *ovntest.Node, args ...string) string {
	t.Helper()
	out, _ := command(t, node, append(args, "--settle=0s")...).CombinedOutput() // the first line has the verdict
	return string(out)
}

func runScript(node *ovntest.Node, script string) {
	node.NBCtl(strings.Fields(strings.ReplaceAll(strings.TrimSpace(script), "\n", " -- "))...)
	node.Sync()
}

var (
	commandLines   = regexp.MustCompile(`(?m)^.*\b(ovnverify|ovn-[a-z]+ctl) .*$`)
	kubernetesTalk = regexp.MustCompile(`\b([Pp]ods?|NetworkPolic(y|ies)|Services?|Kubernetes|kubectl)\b`)
)

func TestOpenStackIsToldInItsOwnWords(t *testing.T) {
	const (
		balancer = "0c7a71a0-0000-4000-8000-000000000001"
		network  = "neutron-5a1c4000-0000-4000-8000-000000000002"
		member   = "7e7be400-0000-4000-8000-000000000003"
	)
	node := fixture.Node(t, ovntest.Config{})
	runScript(node, `set Logical_Switch node1 external_ids:"neutron:network_name"=front name=`+network)
	runScript(node, `
		lsp-add `+network+` `+member+`
		set Logical_Switch_Port `+member+` external_ids:"neutron:port_name"=app1 options:requested-chassis=node1
		lb-add `+balancer+` 10.9.0.100:80 10.244.1.9:8080
		ls-lb-add `+network+` `+balancer+`
		set Load_Balancer `+balancer+` external_ids:"neutron:vip"=10.9.0.100 external_ids:enabled=True external_ids:listener_l1="80:pool_p1"
		set Load_Balancer `+balancer+` external_ids:pool_p1="member_m1_10.244.1.9:8080_s1"`)
	node.NBCtl("--wait=hv", "lsp-set-addresses", member, "0a:00:00:00:00:09 10.244.1.9")
	for _, args := range [][]string{{"check"}, {"explain", "p1"}} {
		out := transcript(t, node, args...)
		prose := commandLines.ReplaceAllString(out, "")
		assert.Contains(t, out, "BROKEN")
		assert.Contains(t, prose, "front")
		assert.Contains(t, prose, "app1")
		assert.NotContains(t, prose, network)
		assert.NotContains(t, prose, member)
		assert.NotRegexp(t, kubernetesTalk, prose)
	}
	assert.Contains(t, transcript(t, node, "check", "-o", "json"), `"datapath": "`+network)

	runScript(node, `clear Load_Balancer `+balancer+` vips
		set Load_Balancer `+balancer+` external_ids:"neutron:member_status"="{\"m1\":\"OFFLINE\"}"`)
	assert.Contains(t, transcript(t, node, "check", "m1"),
		"OK node1: "+balancer+" has no backends, so no connection works: all members of the pool p1 are offline\n")
}

func TestAnIncusForwardIsOneTargetInBothProtocols(t *testing.T) {
	node := fixture.Node(t, ovntest.Config{})
	runScript(node, `
		lb-add incus-net5-lb-fd02::81-tcp [fd02::81]:80 [fd00:1::4]:80 tcp
		lb-add incus-net5-lb-fd02::81-udp [fd02::81]:80 [fd00:1::4]:80 udp
		ls-lb-add node1 incus-net5-lb-fd02::81-tcp`)
	assert.Contains(t, transcript(t, node, "check", "incus-net5-lb-fd02::81-tcp"), "OK node1: 1 VIP verified")
	out := transcript(t, node, "check", "incus-net5-lb-fd02::81")
	assert.Contains(t, out, "unattached (warning) incus-net5-lb-fd02::81-udp")
	assert.Contains(t, out, "Incus or LXD owns it")
	assert.NotRegexp(t, kubernetesTalk, out)
}

func TestKubeOVNsCureHeals(t *testing.T) {
	node := fixture.Node(t, ovntest.Config{})
	script := filepath.Join(cmp.Or(os.Getenv("OVNVERIFY_OVN_PREFIX"), "/usr"), "share/ovn/scripts/ovn-ctl")
	if _, err := os.Stat(script); err != nil {
		t.Skip("this OVN has no ovn-ctl")
	}
	const vip = "172.30.0.1:80"
	runScript(node, "lb-add cluster-tcp-loadbalancer "+vip+" 10.244.1.4:80\nls-lb-add node1 cluster-tcp-loadbalancer")
	chassis := node.Run("ovn-sbctl", "--columns=_uuid", "list", "Chassis")
	node.OFCtl("del-groups", "br-int")
	require.False(t, node.Send(ovntest.Packet{To: vip}).Established)
	out := transcript(t, node, "check")
	assert.Contains(t, out, "lose the client's address")
	cure := regexp.MustCompile(`(?m)^ +cure +(.*)\n +\(in the ovs-ovn pod on node1\)$`).FindStringSubmatch(out)
	require.NotNil(t, cure, out)

	// The daemon that ovn-ctl starts is no child of the test's. After a plain exit it would wait for the databases.
	t.Cleanup(func() {
		exit := node.Command(context.Background(), "ovn-appctl", "-t", "ovn-controller", "exit", "--restart")
		assert.NoError(t, exit.Run())
	})
	node.Run("sh", "-c", strings.Replace(cure[1], "/usr/share/ovn/scripts/ovn-ctl", script, 1))
	node.Sync()
	assert.True(t, node.Send(ovntest.Packet{To: vip}).Established)
	assert.Contains(t, transcript(t, node, "check"), "OK node1")
	assert.Equal(t, chassis, node.Run("ovn-sbctl", "--columns=_uuid", "list", "Chassis"), "it never left")
}
