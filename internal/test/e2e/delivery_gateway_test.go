package e2e

import (
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/ovntest"
)

// In ovn-kubernetes' local gateway mode the host takes a NodePort's connection.
// If the Service keeps the client's address, the host sends it in by the
// management port, which pod2's interface plays here.
func TestLocalGatewayMode(t *testing.T) {
	t.Parallel()
	const nodePort, masquerade, clusterIP = "172.18.0.2:30081", "169.254.0.3:30081", "172.30.0.1:80"
	l := start(t, ovntest.Config{Pods: 3})
	l.AddOutside()
	l.Run("ovs-vsctl", "set", "Interface", "pod2", "external_ids:iface-id=k8s-node1")
	l.nb("lsp-del pod2")
	l.NBCtl("lsp-add", "node1", "k8s-node1", "--", "lsp-set-addresses", "k8s-node1", "0a:58:0a:f4:01:05 10.244.1.5")
	l.nb("wait-until Logical_Switch_Port k8s-node1 up=true")
	l.nb("--policy=src-ip lr-route-add ovn_cluster_router 10.244.1.0/24 10.244.1.5",
		"lb-add local "+nodePort+" 10.244.1.4:8080", "lr-lb-add GR_node1 local",
		"lb-add masquerade "+masquerade+" 10.244.1.4:8080", "ls-lb-add node1 masquerade")
	l.nb("set Load_Balancer local options:skip_snat=true")
	l.addACL("to-lport", 1001, "ip4.src == 10.244.1.5", "allow-related")
	l.add(service("web", clusterIP, "10.244.1.4:8080"))
	byHost := ovntest.Packet{To: masquerade, Pod: 2, From: netip.MustParseAddr("198.51.100.9")}
	l.Announce(l.Pod(2), byHost.From)

	require.True(t, l.works(byHost))
	require.False(t, l.works(ovntest.Packet{To: nodePort, FromOutside: true}), "the way that nothing takes")
	l.requireDelivered(nodePort, "GR_node1", "pod1")
	assert.Equal(t, "k8s-node1", l.waysOf(nodePort, "GR_node1")[0].Request[0].Name)
	assert.Equal(t, diff.LocalnetHop, l.waysOf(clusterIP, "GR_node1")[0].Request[0].Kind,
		"the host's way to a cluster IP")
	captures := l.newAlbum("local-gateway")

	l.loseOutput("pod2")
	require.False(t, l.works(byHost))
	lost := l.requireCause(nodePort, "GR_node1", "the bridge has lost a flow that outputs to the port k8s-node1")
	assert.Equal(t, diff.ReplyLost, lost.Kind)
	captures.add("the management port's output is lost")
	l.heal()
	require.True(t, l.works(byHost))
	l.requireOK()

	l.OFCtl("del-flows", "br-int", "table=0,in_port="+l.ofport("pod2"))
	require.False(t, l.works(byHost))
	l.requireCause(nodePort, "GR_node1", "no flow accepts what arrives by the port k8s-node1")
	l.heal()

	l.Run("ovs-vsctl", "del-port", "pod2")
	l.nb("wait-until Logical_Switch_Port k8s-node1 up=false")
	l.Sync()
	l.requireCause(nodePort, "GR_node1", "the port k8s-node1 is not plugged in")
}
