package ovntest

import (
	"fmt"
	"net/netip"
	"slices"
)

const (
	firstPodHost = 3
	mostPods     = 250
)

// A Pod is a port on a node's switch. It can be a client, and a backend on any port.
type Pod struct {
	Name       string
	IPv4, IPv6 netip.Addr
}

// Pod returns the node's pod number i, counted from 0.
func (n *Node) Pod(i int) Pod {
	host := byte(firstPodHost + i)
	return Pod{
		Name: n.podName(i),
		IPv4: netip.AddrFrom4([4]byte{10, 244, byte(n.subnet), host}),
		IPv6: netip.AddrFrom16([16]byte{0: 0xfd, 3: byte(n.subnet), 15: host}),
	}
}

func (n *Node) podName(i int) string {
	if n.central != n {
		return fmt.Sprintf("%s-pod%d", n.Name, i)
	}
	return fmt.Sprintf("pod%d", i)
}

// AddPod adds the node's next pod, with port security as Kubernetes gives it,
// and waits until it can send.
func (n *Node) AddPod() Pod {
	n.t.Helper()
	if n.pods == mostPods {
		n.t.Fatalf("ovntest: a node has at most %d pods", mostPods)
	}
	pod, addresses := n.Pod(n.pods), n.podAddresses(n.pods)
	n.pods++
	n.NBCtl("lsp-add", n.Name, pod.Name, "--", "lsp-set-addresses", pod.Name, addresses, "--", "lsp-set-port-security", pod.Name, addresses)
	n.Plug(pod)
	return pod
}

func (n *Node) podAddresses(i int) string {
	return fmt.Sprintf("%s %s %s", mac(n.subnet, firstPodHost+i), n.Pod(i).IPv4, n.Pod(i).IPv6)
}

// Plug gives a pod its interface on the bridge, and waits until it can send.
func (n *Node) Plug(pod Pod) {
	n.t.Helper()
	var s script
	n.plug(&s, pod)
	n.Run("ovs-vsctl", s...)
	n.NBCtl("wait-until", "Logical_Switch_Port", pod.Name, "up=true")
	n.Sync()
}

// Unplug takes a pod's interface off the bridge, and waits until its port is down.
func (n *Node) Unplug(pod Pod) {
	n.t.Helper()
	n.Run("ovs-vsctl", "del-port", pod.Name)
	n.NBCtl("wait-until", "Logical_Switch_Port", pod.Name, "up=false")
	n.Sync()
}

// Announce gives a pod a further address, such as one that floats between
// servers, and has it tell its neighbours. Any pod that had the address loses it.
func (n *Node) Announce(pod Pod, addr netip.Addr) {
	n.t.Helper()
	hosts := n.hosts(addr.Is6())
	i := slices.IndexFunc(hosts, func(h host) bool { return h.node == n && h.port == pod.Name })
	if i < 0 {
		n.t.Fatalf("ovntest: %s has no pod %s", n.Name, pod.Name)
	}
	holder := hosts[i]
	holder.addr = addr
	n.central.floating = slices.DeleteFunc(n.central.floating, func(h host) bool { return h.addr == addr })
	n.central.floating = append(n.central.floating, holder)

	everyone, everyMAC := addr, "ff:ff:ff:ff:ff:ff"
	if addr.Is6() {
		everyone, everyMAC = netip.IPv6LinkLocalAllNodes(), "33:33:00:00:00:01"
	}
	from, to := netip.AddrPortFrom(addr, 0), netip.AddrPortFrom(everyone, 0)
	n.inject(holder.frame(everyMAC, advertisement, from, to))
}

func (n *Node) plug(s *script, pod Pod) {
	s.addf("add-port br-int %s", pod.Name)
	s.addf("set Interface %s external_ids:iface-id=%[1]s", pod.Name)
	n.tap(s, pod.Name)
}

// tap records what leaves a port.
func (n *Node) tap(s *script, port string) {
	s.add("set", "Interface", port, fmt.Sprintf("options:tx_pcap=%q", n.pcap(port)))
	if _, tapped := n.pcapRead[port]; !tapped {
		n.pcapRead[port] = 0
	}
}
