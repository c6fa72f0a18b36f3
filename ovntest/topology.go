package ovntest

import (
	"errors"
	"fmt"
	"strings"

	"github.com/digitalocean/go-openvswitch/ovs"
)

const (
	remoteName    = "remote"
	clusterRouter = "ovn_cluster_router"
	// tunnelPort is the physical port that carries the tunnel. What passes it is recorded.
	tunnelPort = "wire"
)

func mac(subnet, host int) string { return fmt.Sprintf("0a:58:0a:f4:%02x:%02x", subnet, host) }

// A script is several commands for one run of ovn-nbctl or ovs-vsctl.
type script []string

func (s *script) add(words ...string) { *s = append(append(*s, "--"), words...) }

func (s *script) addf(format string, args ...any) {
	s.add(strings.Fields(fmt.Sprintf(format, args...))...)
}

// link joins a router to a switch.
func (s *script) link(router, routerPort, toSwitch, mac, networks string) {
	s.addf("lrp-add %s %s %s %s", router, routerPort, mac, networks)
	s.addf("lsp-add %s to-%s", toSwitch, routerPort)
	s.addf("set Logical_Switch_Port to-%s type=router addresses=router options:router-port=%[1]s", routerPort)
}

func (n *Node) buildNetwork() {
	n.t.Helper()
	var s script
	s.addf("--id=@group create Load_Balancer_Group name=clusterLBGroup")
	s.addf("lr-add %s", clusterRouter)
	s.addf("ls-add join")
	s.link(clusterRouter, "rtoj", "join", mac(0, 100), "100.64.0.100/16 fd98::100/64")
	s.addf("lr-route-add %s 0.0.0.0/0 100.64.0.1", clusterRouter)
	s.addf("lr-route-add %s ::/0 fd98::1", clusterRouter)
	for i, name := range []string{n.Name, remoteName} {
		subnet, gateway := i+1, "GR_"+name
		s.addf("ls-add %s", name)
		s.addf("add Logical_Switch %s load_balancer_group @group", name)
		s.link(clusterRouter, "rtos-"+name, name, mac(subnet, 1), fmt.Sprintf("10.244.%d.1/24 fd00:%[1]d::1/64", subnet))
		s.addf("lrp-set-gateway-chassis rtos-%s %[1]s 1", name)

		s.addf("lr-add %s", gateway)
		s.addf("set Logical_Router %s options:chassis=%s options:lb_force_snat_ip=router_ip", gateway, name)
		s.addf("add Logical_Router %s load_balancer_group @group", gateway)
		s.link(gateway, "rtoj-"+name, "join", mac(0, subnet), fmt.Sprintf("100.64.0.%d/16 fd98::%[1]d/64", subnet))
		s.addf("lr-route-add %s 10.244.0.0/16 100.64.0.100", gateway)
		s.addf("lr-route-add %s fd00::/16 fd98::100", gateway)
	}
	n.NBCtl(s...)
}

func (n *Node) buildBridge() {
	n.t.Helper()
	vswitch := ovs.New(ovs.Exec(func(program string, args ...string) ([]byte, error) {
		return []byte(n.Run(program, args...)), nil
	})).VSwitch
	if err := vswitch.AddBridge("br-int"); err != nil {
		n.t.Fatalf("ovntest: %v", err)
	}
	if err := vswitch.SetFailMode("br-int", ovs.FailModeSecure); err != nil {
		n.t.Fatalf("ovntest: %v", err)
	}

	var logical, physical script
	physical.addf("set Bridge br-int other-config:disable-in-band=true")
	for i := range n.pods {
		pod := n.Pod(i)
		logical.add("lsp-add", n.Name, pod.Name)
		logical.add("lsp-set-addresses", pod.Name, n.podAddresses(i))
		n.plug(&physical, pod)
		physical.addf("set Interface %s ofport_request=%d", pod.Name, i+1)
	}
	if n.pods > 0 {
		n.NBCtl(logical...)
	}
	n.Run("ovs-vsctl", physical...)
}

// tunnelAddress exists only inside the dummy datapath.
func (n *Node) tunnelAddress() string { return fmt.Sprintf("198.18.0.%d", n.subnet) }

// addRemoteChassis tells n's zone of another zone's chassis, as ovn-ic would.
func (n *Node) addRemoteChassis(peer *Node) {
	n.t.Helper()
	n.Run("ovs-vsctl", "set", "Open_vSwitch", ".", "external_ids:ovn-is-interconn=true")
	n.Run("ovn-sbctl", "chassis-add", peer.Name, "geneve", peer.tunnelAddress())
	n.Run("ovn-sbctl", "set", "Chassis", peer.Name, "other_config:is-remote=true")
	n.waitFor("the tunnel to "+peer.Name, func() error {
		if n.Run("ovs-vsctl", "find", "Interface", "type=geneve", "ofport>0") == "" {
			return errors.New("there is none")
		}
		return nil
	})
}

// wireTo gives n a physical bridge on which its tunnels reach the peer.
func (n *Node) wireTo(peer *Node, end string) {
	n.t.Helper()
	const underlay = 255
	var s script
	s.addf("add-br br-phys")
	s.addf("set Bridge br-phys other-config:hwaddr=%s", mac(underlay, n.subnet))
	s.add("add-port", "br-phys", tunnelPort)
	s.add("set", "Interface", tunnelPort, "options:"+end+n.central.path("wire.sock"))
	s.add("set", "Interface", tunnelPort, fmt.Sprintf("options:rxq_pcap=%q", n.pcap(tunnelPort+"-in")))
	s.add("set", "Interface", tunnelPort, fmt.Sprintf("options:tx_pcap=%q", n.pcap(tunnelPort+"-out")))
	n.Run("ovs-vsctl", s...)
	n.Control(Switch, "netdev-dummy/ip4addr", "br-phys", n.tunnelAddress()+"/24")
	n.Control(Switch, "ovs/route/add", n.tunnelAddress()+"/24", "br-phys")
	n.Control(Switch, "tnl/neigh/set", "br-phys", peer.tunnelAddress(), mac(underlay, peer.subnet))
}
