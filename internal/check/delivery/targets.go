package delivery

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/ovnverify/ovnverify/internal/check/vip"
	"github.com/ovnverify/ovnverify/internal/expect"
	"github.com/ovnverify/ovnverify/internal/ovn"
	"github.com/ovnverify/ovnverify/internal/ovsdb"
	"github.com/ovnverify/ovnverify/internal/topology"
	"github.com/ovnverify/ovnverify/ovnnb"
)

// A target is a VIP on a datapath, and what was found of it.
type target struct {
	*expect.VIP
	datapath *topology.Datapath
	backends []netip.AddrPort
	clients  []*client
	// ingressFault is set if clients cannot send to the VIP at all.
	ingressFault *outcome
	// unused says why no client sends to the VIP on this datapath, if none does.
	unused string
	// faults has the connections that raise an alarm.
	faults []fault
}

// A fault is the outcome for one backend.
type fault struct {
	backend netip.AddrPort
	*outcome
}

func (t *target) portless() bool { return t.Addr.Port() == 0 }

// dialled is what a client connects to.
func (t *target) dialled() ovn.VIPKey {
	if t.portless() {
		return anyPortOf(t.Addr.Addr())
	}
	return t.ID
}

// anyPort is one that another VIP of an address is unlikely to have.
const anyPort = 49151

func anyPortOf(addr netip.Addr) ovn.VIPKey {
	return ovn.VIPKey{Addr: netip.AddrPortFrom(addr, anyPort), Protocol: ovn.ProtocolNumber(string(ovnnb.TCP))}
}

func (t *target) subject() expect.Subject {
	return t.Subject(&expect.Datapath{Datapath: t.datapath.Datapath})
}

// followable reports whether there is a client, and it is plugged in.
func (t *target) followable() bool { return len(t.clients) > 0 && t.clients[0].port.OFPort() != 0 }

// targets gives each balanced VIP its clients: a switch's pods, or hosts outside a router.
func (f *follower) targets(verified []vip.Verified) []target {
	targets := make([]target, 0, len(verified))
	subnets := map[*topology.Datapath][]*externalSubnet{}
	localGateways := f.findLocalGateways()
	for _, v := range verified {
		if len(v.Backends) == 0 || !f.pass.Target.Has(v.VIP) {
			continue
		}
		d, addr := f.ByKey[v.Datapath.Key], v.VIP.Addr.Addr()
		targets = append(targets, target{VIP: v.VIP, datapath: d, backends: v.Backends})
		t := &targets[len(targets)-1]
		if !d.Router {
			t.clients, t.ingressFault = f.podsOf(d, addr.Is6()).clients, f.withoutGateway(d, addr)
			continue
		}
		if _, known := subnets[d]; !known {
			elsewhere := func(s *externalSubnet) bool { return !f.EndsHere(s.gateway) }
			subnets[d] = slices.DeleteFunc(f.externalSubnets(d), elsewhere)
		}
		s := subnetFacing(subnets[d], addr)
		if s == nil {
			continue
		}
		if management := localGateways[d.Component]; management == nil || !f.enterByHost(t, s, management) {
			t.clients, t.ingressFault = s.clients, f.checkIngress(t, s)
		}
	}
	return targets
}

// noteChainsOutOfScope looks for backends that are VIPs of rows that were not
// read, as when only one Service's were. The bridge has their flows.
func (c *checker) noteChainsOutOfScope(targets []target) {
	if c.bridge.Destinations == nil {
		return
	}
	for i := range targets {
		t := &targets[i]
		installed := c.local[t.datapath].Installed
		for _, backend := range t.backends {
			key := ovn.NewVIPKey(backend, t.dialled().Protocol)
			if installed != nil && cmp.Or(installed.Naming(key), installed.Naming(key.Portless())) != nil {
				c.leftScope.Store(true)
			}
		}
	}
}

// balancerOption returns one from a load balancer's northbound row.
func (c *checker) balancerOption(lb *ovnnb.LoadBalancer, name string) string {
	rows := c.pass.Northbound.Rows("Load_Balancer")
	i, ok := slices.BinarySearchFunc(rows, lb.UUID, func(row ovsdb.Row, uuid string) int {
		return cmp.Compare(row.UUID, uuid)
	})
	if !ok {
		return ""
	}
	return rows[i].Get("options", name)
}
