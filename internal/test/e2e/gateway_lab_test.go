package e2e

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify/ovntest"
)

// The VIPs of the gateway lab. Its first node's gateway router is 172.18.0.2 and fc00:18::2.
const (
	webClusterIP, webNodePort, webNodePort6 = "172.30.0.1:80", "172.18.0.2:30080", "[fc00:18::2]:30080"
	webExternalIP                           = "192.0.2.10:80"
	// apiClusterIP has a backend outside.
	apiClusterIP = "172.30.0.2:443"
	sharedMAC    = "0a:58:0a:f4:fe:02"
)

// gatewayFlows do what ovnkube-node's do in shared gateway mode. The uplink is port 1 and the patch port 2.
var gatewayFlows = strings.ReplaceAll(`
priority=300,ip,in_port=LOCAL,nw_dst=172.30.0.0/16 actions=ct(commit,zone=901,nat(src=169.254.0.2)),resubmit(,2)
priority=300,ip,in_port=2,nw_src=172.30.0.0/16,nw_dst=169.254.0.0/17 actions=ct(zone=901,nat,table=3)
priority=200,tcp,in_port=1,tp_dst=30080 actions=output:2
priority=200,tcp6,in_port=1,tp_dst=30080 actions=output:2
priority=200,tcp,in_port=1,nw_dst=192.0.2.10,tp_dst=80 actions=output:2
priority=100,ip,in_port=2 actions=ct(commit,zone=900,exec(set_field:1->ct_mark)),output:1
priority=100,ipv6,in_port=2 actions=ct(commit,zone=900,exec(set_field:1->ct_mark)),output:1
priority=100,icmp6,in_port=1 actions=output:2,LOCAL
priority=100,arp,in_port=1 actions=output:2,LOCAL
priority=100,arp,in_port=2 actions=output:1
priority=50,ip,in_port=1,dl_dst=MAC actions=ct(zone=900,nat,table=1)
priority=50,ipv6,in_port=1,dl_dst=MAC actions=ct(zone=900,nat,table=1)
priority=0 actions=NORMAL
table=1,priority=100,ct_state=+est+trk,ct_mark=1 actions=check_pkt_larger(1414)->NXM_NX_REG0[0],resubmit(,4)
table=1,priority=0 actions=LOCAL
table=2,priority=0 actions=set_field:MAC->eth_dst,output:2
table=3,priority=0 actions=move:NXM_OF_ETH_DST[]->NXM_OF_ETH_SRC[],set_field:MAC->eth_dst,LOCAL
table=4,priority=1,reg0=1 actions=LOCAL
table=4,priority=0 actions=output:2
table=5,priority=0 actions=drop
`, "MAC", sharedMAC)

// A gatewayLab is a node whose gateway bridge is set up as ovn-kubernetes does it.
type gatewayLab struct{ lab }

func startGateway(t *testing.T) gatewayLab {
	t.Helper()
	g := gatewayLab{start(t, ovntest.Config{Pods: 2})}
	outside := g.AddOutside()
	g.nb("lr-route-add GR_node1 169.254.0.0/17 169.254.0.4 rtoe",
		"static-mac-binding-add rtoe 169.254.0.4 0a:58:a9:fe:00:04")
	pod := g.Pod(1)
	g.add(ovntest.Service{Name: "demo/web", VIPs: map[string]string{
		webClusterIP: pod.IPv4.String() + ":8080", webNodePort: pod.IPv4.String() + ":8080",
		webExternalIP: pod.IPv4.String() + ":8080", webNodePort6: fmt.Sprintf("[%s]:8080", pod.IPv6),
	}}, service("api", apiClusterIP, outside.Server.IPv4.String()+":6443"))
	g.Run("ovs-vsctl", strings.Fields("set Bridge br-ex other_config:hwaddr="+sharedMAC+
		" -- set Interface wan ofport_request=1 -- set Interface patch-uplink-to-br-int ofport_request=2")...)
	g.rewrite()
	return g
}

// rewrite replaces all flows, as ovnkube-node does when it starts.
func (g gatewayLab) rewrite() {
	g.t.Helper()
	g.OFCtl("--bundle", "replace-flows", "br-ex", filepath.Join(files{"flows": gatewayFlows}.folder(g.t), "flows"))
}

// empty leaves the bridge as ovs-vswitchd starts it, once the host has spoken.
func (g gatewayLab) empty() {
	g.t.Helper()
	g.OFCtl("del-flows", "br-ex")
	g.OFCtl("add-flow", "br-ex", "priority=0 actions=NORMAL")
	g.Control(ovntest.Switch, "fdb/add", "br-ex", "br-ex", "0", sharedMAC)
}

func (g gatewayLab) worksFromOutside(vip string) bool {
	g.t.Helper()
	return g.RoundTrip(ovntest.Packet{To: vip, FromOutside: true}).Answered
}

var sentPackets = regexp.MustCompile(`tx pkts=\d+`)

// reachesFromHost sends the host's first packet to the cluster IP, and reports whether the backend got it.
func (g gatewayLab) reachesFromHost() bool {
	g.t.Helper()
	received := func() string { return sentPackets.FindString(g.OFCtl("dump-ports", "br-int", g.Pod(1).Name)) }
	g.Control(ovntest.Switch, "revalidator/purge")
	g.Control(ovntest.Switch, "dpctl/del-flows") // a purge may pass over some
	before := received()
	require.NotEmpty(g.t, before)
	g.Control(ovntest.Switch, "netdev-dummy/receive", "br-ex", "in_port(1),eth(src="+sharedMAC+",dst=0a:58:a9:fe:00:04),"+
		"eth_type(0x0800),ipv4(src=169.254.0.2,dst=172.30.0.1,proto=6,tos=0,ttl=64,frag=no),tcp(src=40001,dst=80),tcp_flags(syn)")
	g.Control(ovntest.Switch, "version") // its main loop forwards the frame before it answers again
	return received() != before
}
