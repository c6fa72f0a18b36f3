package ovntest

import (
	"fmt"
	"net/netip"
)

// A Host is a machine on the outside network.
type Host struct{ IPv4, IPv6 netip.Addr }

// An Outside is the physical network beyond a node's gateway router:
// 172.18.0.0/24 and fc00:18::/64. Any other address of it is free for a VIP.
type Outside struct {
	// Router is the gateway router's own address, where NodePorts are.
	Router Host
	// Client opens the connections that come from outside.
	Client Host
	// Server answers on every port, as a backend.
	Server Host
}

const (
	outsidePort   = "wan"
	outsideSubnet = 254
	// The last bytes of the addresses.
	upstreamHost, routerHost, serverHost, clientHost = 1, 2, 50, 100
)

func outsideHost(host byte) Host {
	return Host{netip.AddrFrom4([4]byte{172, 18, 0, host}), netip.AddrFrom16([16]byte{0: 0xfc, 3: 0x18, 15: host})}
}

// AddOutside connects the first node's gateway router, by the switch "ext" and
// its localnet port "uplink", to the network "physnet" on the bridge br-ex.
// From then on each node's pods leave by their own node's gateway.
func (n *Node) AddOutside() Outside {
	n.t.Helper()
	if n.central != n || n.hasOutside() {
		n.t.Fatalf("ovntest: only the first node can have an outside network, and only one")
	}
	gateway, router, upstream := "GR_"+n.Name, outsideHost(routerHost), outsideHost(upstreamHost)
	var logical, physical script
	logical.addf("ls-add ext")
	logical.link(gateway, "rtoe", "ext", mac(outsideSubnet, routerHost), fmt.Sprintf("%s/24 %s/64", router.IPv4, router.IPv6))
	logical.addf("lsp-add ext uplink")
	logical.addf("set Logical_Switch_Port uplink type=localnet addresses=unknown options:network_name=physnet")
	logical.addf("lr-route-add %s 0.0.0.0/0 %s", gateway, upstream.IPv4)
	logical.addf("lr-route-add %s ::/0 %s", gateway, upstream.IPv6)
	logical.addf("lr-nat-add %s snat %s 10.244.0.0/16", gateway, router.IPv4)
	logical.addf("lr-nat-add %s snat %s fd00::/16", gateway, router.IPv6)
	logical.addf("--policy=src-ip lr-route-add %s 10.244.2.0/24 100.64.0.2", clusterRouter)
	logical.addf("--policy=src-ip lr-route-add %s fd00:2::/64 fd98::2", clusterRouter)
	logical.addf("lr-route-add %s 100.64.0.1 100.64.0.1", clusterRouter)
	n.NBCtl(logical...)

	physical.addf("set Open_vSwitch . external_ids:ovn-bridge-mappings=physnet:br-ex")
	physical.addf("add-br br-ex")
	physical.addf("add-port br-ex %s", outsidePort)
	n.tap(&physical, outsidePort)
	n.Run("ovs-vsctl", physical...)
	n.Run("ovs-vsctl", "wait-until", "Interface", "patch-br-int-to-uplink", "ofport>0")
	n.Sync()
	return Outside{router, outsideHost(clientHost), outsideHost(serverHost)}
}

func (n *Node) hasOutside() bool {
	_, ok := n.pcapRead[outsidePort]
	return ok
}
