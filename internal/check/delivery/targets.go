package delivery

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/ovnverify/ovnverify/internal/check/vip"
	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/expect"
	"github.com/ovnverify/ovnverify/internal/follow"
	"github.com/ovnverify/ovnverify/internal/ovn"
	"github.com/ovnverify/ovnverify/internal/topology"
)

// A target is a VIP on a datapath, and what was found of it.
type target struct {
	*expect.VIP
	datapath *topology.Datapath
	backends []netip.AddrPort
	// classes are its clients. The first own of them are those that it is surely meant for: the pods of its
	// switch, or the hosts outside its router. The others can reach it or its backends, and may not be.
	classes []*class
	own     int
	// ingressFault is set if its own clients, or those beyond one port, cannot send to the VIP at all.
	ingressFault *follow.Outcome
	// unused says why no client outside sends to the VIP on this datapath, if none does.
	unused string
	// faults has the connections that raise an alarm.
	faults []fault
}

func (t *target) portless() bool { return t.Addr.Port() == 0 }

// dialled is what a client connects to.
func (t *target) dialled() ovn.VIPKey {
	if t.portless() {
		return follow.AnyPortOf(t.Addr.Addr())
	}
	return t.ID
}

func (t *target) connection(from *follow.Host, backend netip.AddrPort) follow.Connection {
	return follow.Connection{Client: from, To: t.dialled(), IsVIP: true, VIP: t.VIP, Backend: backend}
}

func (t *target) subject() expect.Subject {
	return t.Subject(&expect.Datapath{Datapath: t.datapath.Datapath})
}

func (t *target) isOwn(k *class) bool { return slices.Contains(t.classes[:t.own], k) }

func (t *target) isMeantFor(k *class) bool { return k.role == named || t.isOwn(k) }

// isLeftOut reports whether a platform may mean a VIP not to serve the classes beside its own. The check of
// Services holds rows to where they belong. But ovn-kubernetes gives all switches the same, save a node's addresses.
func (c *checker) isLeftOut(t *target) bool {
	if c.platform != evidence.OVNKubernetes {
		return c.platform != ""
	}
	isNodes := func(d *topology.Datapath) bool { return len(d.Localnets) > 0 && d.Segment.OnLink(t.Addr.Addr()) }
	onSwitch := func(k *class) bool { return c.Serves(k.datapath, t.ID) }
	return !slices.ContainsFunc(c.classes, onSwitch) || slices.ContainsFunc(c.Datapaths, isNodes)
}

// targets gives each balanced VIP its classes.
func (c *checker) targets(verified []vip.Verified) []target {
	targets := make([]target, 0, len(verified))
	for _, v := range verified {
		if len(v.Backends) == 0 || !c.pass.Target.Has(v.VIP) {
			continue
		}
		t := target{VIP: v.VIP, datapath: c.ByKey[v.Datapath.Key], backends: v.Backends}
		if t.datapath.Router {
			c.addOutside(&t)
			t.ingressFault = cmp.Or(t.ingressFault, c.unconnectedGateway(t.datapath))
		} else {
			t.classes = ofFamily(c.pods[t.datapath], t.Addr.Addr())
			t.own = len(t.classes)
			c.addNeighborsOutside(&t)
		}
		targets = append(targets, t)
	}
	c.addOtherSwitches(targets)
	return targets
}

func ofFamily(classes []*class, addr netip.Addr) []*class {
	isOther := func(k *class) bool { return k.ipv6 != addr.Is6() }
	if !slices.ContainsFunc(classes, isOther) {
		return slices.Clip(classes)
	}
	return slices.Clip(slices.DeleteFunc(slices.Clone(classes), isOther))
}

// addOutside gives a router's VIP a class for each gateway port.
func (c *checker) addOutside(t *target) {
	outside, management := c.outsideOf(t.datapath), c.LocalGateway(t.datapath.Component)
	first := facing(outside, t.Addr.Addr())
	if first == nil {
		return
	}
	if management != nil && c.enterByHost(t, first, management) {
		return
	}
	t.classes, t.own = []*class{first}, 1
	for _, k := range outside {
		hasPort := func(other *class) bool { return other.uplink.Gateway == k.uplink.Gateway }
		if k.ipv6 == first.ipv6 && !slices.ContainsFunc(t.classes, hasPort) {
			t.classes = append(t.classes, k)
		}
	}
}

// addNeighborsOutside gives a switch's VIP the hosts on its physical network, unless their router has it for them.
func (c *checker) addNeighborsOutside(t *target) {
	if len(t.datapath.Localnets) == 0 || c.isLeftOut(t) {
		return
	}
	for _, p := range t.datapath.Segment.RouterPorts {
		isElsewhere := func(k *class) bool { return k.uplink.Gateway != p }
		k := facing(slices.DeleteFunc(slices.Clone(c.outsideOf(p.Datapath)), isElsewhere), t.Addr.Addr())
		if k != nil && !c.Serves(p.Datapath, t.ID) {
			t.classes = append(slices.Clip(t.classes), k)
			return
		}
	}
}

// addOtherSwitches gives the pods of a switch that lacks a VIP to one target with it that is connected
// to them: a router's if there is one, since that may balance it for them.
func (c *checker) addOtherSwitches(targets []target) {
	type reach struct {
		component *topology.Component
		vip       ovn.VIPKey
	}
	near := map[*topology.Component][]*class{}
	for _, k := range c.classes {
		for _, component := range k.datapath.Components() {
			if k.role != management {
				near[component] = append(near[component], k)
			}
		}
	}
	given := map[reach]bool{}
	for _, routers := range []bool{true, false} {
		for i := range targets {
			t := &targets[i]
			if t.datapath.Router != routers {
				continue
			}
			at := reach{t.datapath.Component, t.ID}
			for _, k := range near[at.component] {
				lacksIt := k.ipv6 == t.Addr.Addr().Is6() && !c.Serves(k.datapath, t.ID)
				if !lacksIt || given[at] || c.isLeftOut(t) {
					continue
				}
				if routers || !c.areBackends(k.hosts, t) {
					t.classes = append(slices.Clip(t.classes), k)
				}
			}
			if len(t.classes) > t.own {
				given[at] = given[at] || t.classes[len(t.classes)-1].uplink == nil
			}
		}
	}
	c.addNamed(targets)
}

// addNamed gives the named client the VIPs that the user asked about, if it has none of them yet.
func (c *checker) addNamed(targets []target) {
	isNamed := func(k *class) bool { return k.role == named }
	hasNamed := func(t target) bool { return slices.ContainsFunc(t.classes, isNamed) }
	if !c.isNarrow() || slices.ContainsFunc(targets, hasNamed) {
		return
	}
	given := map[ovn.VIPKey]bool{}
	for i := range targets {
		t := &targets[i]
		for _, k := range ofFamily(c.named, t.Addr.Addr()) {
			if !given[t.ID] && !c.Serves(k.datapath, t.ID) {
				t.classes, given[t.ID] = append(slices.Clip(t.classes), k), true
			}
		}
	}
}

// noteChainsOutOfScope looks for backends that are VIPs of rows that were not
// read, as when only one Service's were. The bridge has their flows.
func (c *checker) noteChainsOutOfScope(targets []target) {
	if c.pass.Bridge.Destinations == nil {
		return
	}
	for i := range targets {
		t := &targets[i]
		local := c.Local[t.datapath]
		if local == nil || local.Installed == nil {
			continue
		}
		for _, backend := range t.backends {
			key := ovn.NewVIPKey(backend, t.dialled().Protocol)
			if cmp.Or(local.Installed.Naming(key), local.Installed.Naming(key.Portless())) != nil {
				c.LeftScope.Store(true)
			}
		}
	}
}
