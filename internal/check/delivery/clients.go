package delivery

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/ovnverify/ovnverify/internal/check/analysis"
	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/follow"
	"github.com/ovnverify/ovnverify/internal/topology"
	"github.com/ovnverify/ovnverify/kube"
)

// mostClients is how many clients of a class must fail before that is taken to befall the class.
const mostClients = 3

// A class is clients that the network treats alike.
type class struct {
	role role
	// datapath is the switch that they send to.
	datapath *topology.Datapath
	ipv6     bool
	subnet   netip.Prefix
	// uplink is set for hosts outside.
	uplink *follow.Uplink

	// hosts are all of them, and usable those whose own ports work.
	hosts, usable []*follow.Host
	// clients are the few that VIPs are followed from, far apart in name so that they differ in
	// namespace. singledOut are followed as well, since some flows are for them alone.
	clients, singledOut []*follow.Host
	// absent names this node's other pods, which cannot send yet.
	absent []string
}

// A role says how much a class's failures prove.
type role uint8

const (
	ordinary role = iota
	// The node's own port has routes of its own, and its replies may be masqueraded in ways that only
	// the host undoes. It is a client only where no pod is, and shows only the faults that befall any.
	management
	// A port that lists no IP address is given one that it may have. It too is a client only where no other is.
	guessed
	named // by the user
)

// findPods sorts the pods and VMs of this node into classes.
func (c *checker) findPods() {
	for _, dp := range c.pass.Datapaths {
		d := c.ByKey[dp.Key]
		for _, p := range d.Ports {
			for _, ipv6 := range []bool{false, true} {
				c.addPod(p, ipv6)
			}
		}
		var active []*class
		for _, k := range c.pods[d] {
			if k.role != ordinary && !c.lacksPods(k) {
				c.idle = append(c.idle, k)
			} else {
				active = append(active, k)
			}
		}
		c.pods[d], c.classes = active, append(c.classes, active...)
	}
}

func (c *checker) lacksPods(other *class) bool {
	return !slices.ContainsFunc(c.pods[other.datapath], func(k *class) bool {
		return k.role == ordinary && k.ipv6 == other.ipv6 && len(k.hosts) > 0
	})
}

func (c *checker) addPod(p *topology.Port, ipv6 bool) {
	isPlugged := p.Carrier().OFPort() != 0
	isOurs := p.Chassis == c.Self
	if p.Chassis == nil {
		isOurs = isPlugged || c.BelongsHere(p)
	}
	if p.Type != topology.VIF || !isOurs {
		return
	}
	h := c.HostOn(p, ipv6)
	if h == nil && (isPlugged || p.Mislabelled != "") {
		h = c.GuessHostOn(p, ipv6)
	}
	if h == nil {
		return
	}
	k := &class{datapath: p.Datapath, ipv6: ipv6, subnet: h.Subnet()}
	if p.IsManagement() {
		k.role = management
	} else if h.IsGuessed() {
		k.role = guessed
	}
	isAlike := func(other *class) bool { return other.role == k.role && other.ipv6 == ipv6 && other.subnet == k.subnet }
	if i := slices.IndexFunc(c.pods[p.Datapath], isAlike); i >= 0 {
		k = c.pods[p.Datapath][i]
	} else {
		c.pods[p.Datapath] = append(c.pods[p.Datapath], k)
	}
	isUp := p.Chassis != nil && !p.IsDown() && h.IsSettled()
	switch {
	case isPlugged && isUp, isPlugged && c.isDisowned(p), p.Chassis == nil && c.runsHere(p), p.Carrier().Mislabelled != "":
		k.hosts = append(k.hosts, h)
	case !p.Disabled && !h.IsGuessed():
		k.absent = append(k.absent, p.Name)
	}
}

// isDisowned reports whether a port that is plugged in here asks for a chassis that does not exist. One that asks
// for this node may be about to start, and the interface of one that asks for another was left behind.
func (c *checker) isDisowned(p *topology.Port) bool {
	return p.Chassis == nil && !c.MayClaim(p) && c.Requested(p) == nil
}

// runsHere reports whether Kubernetes has a port's pod running on this node, so that it has started and not moved.
func (c *checker) runsHere(p *topology.Port) bool {
	if c.pass.Kubernetes == nil {
		return false
	}
	key := evidence.PodOf(p.Name)
	return slices.ContainsFunc(c.pass.Kubernetes.Pods, func(pod kube.Pod) bool {
		hasAddress := func(a topology.Address) bool { return slices.Contains(pod.IPs, a.Addr()) }
		isRunning := pod.Phase == "Running" && pod.Ready && !pod.Terminating
		return isRunning && pod.Key() == key && pod.Node == c.Name() && slices.ContainsFunc(p.Addresses, hasAddress)
	})
}

// findNamed makes a class of each address family of the client that the user named.
func (c *checker) findNamed(result *analysis.Result) {
	client := c.pass.Target.Client
	if client == "" {
		return
	}
	ports := follow.PortsOf(c.pass.Node, client)
	if len(ports) == 0 || cmp.Or(ports[0].Chassis, c.Self) != c.Self {
		result.Note(client + " has no logical port on this node, as with a pod on the host's network, " +
			"so the node's other pods were followed")
		return
	}
	for _, ipv6 := range []bool{false, true} {
		if h := c.HostOn(ports[0], ipv6); h != nil {
			hosts := []*follow.Host{h}
			k := &class{role: named, datapath: h.Port.Datapath, ipv6: ipv6, hosts: hosts, clients: hosts}
			c.named = append(c.named, k)
		}
	}
	// It takes the place of the others on its switch.
	d := ports[0].Datapath
	c.classes = append(slices.DeleteFunc(c.classes, func(k *class) bool { return k.datapath == d }), c.named...)
	c.pods[d] = c.named
}

// outsideOf returns a class for each subnet on which a router takes packets from outside, on this node.
func (c *checker) outsideOf(router *topology.Datapath) []*class {
	classes, known := c.outside[router]
	if known {
		return classes
	}
	for _, u := range c.Uplinks(router) {
		if c.EndsHere(u.Gateway) {
			ipv6 := u.Address.Addr().Is6()
			classes = append(classes, &class{datapath: u.Localnet.Datapath, ipv6: ipv6, uplink: u, clients: u.Hosts})
		}
	}
	c.outside[router] = classes
	return classes
}

// facing prefers the subnet that has the VIP, and then one that is plugged in. It returns nil if none is of its family.
func facing(outside []*class, vip netip.Addr) (best *class) {
	for _, k := range outside {
		switch {
		case k.uplink.Address.Contains(vip):
			return k
		case k.ipv6 != vip.Is6():
		case best == nil, best.uplink.Localnet.OFPort() == 0 && k.uplink.Localnet.OFPort() != 0:
			best = k
		}
	}
	return best
}
