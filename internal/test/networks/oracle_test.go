package networks

import (
	"net/netip"
	"slices"

	"github.com/ovnverify/ovnverify/ovntest"
)

// An outcome is what became of one client's real connections to one VIP.
type outcome struct {
	client   host
	balancer balancer
	fate     fate
	// used are the backends that completed a handshake.
	used []string
	// translated counts those of them that saw another address than the client's, but for a hairpin.
	translated int
	// strayed is set if the client returned, and affinity did not bring it to the same backend.
	strayed bool
}

// isWhole reports whether the connections had all that their load balancer promises.
func (o outcome) isWhole() bool {
	lostSource := o.translated > 0 && slices.Contains(o.balancer.options, "options:skip_snat=true")
	return o.fate == works && len(o.used) == len(o.balancer.backends) && !o.strayed && !lostSource
}

type fate string

const (
	works       fate = "works"
	requestLost fate = "request lost"
	replyLost   fate = "reply lost"
	// cutShort says nothing of the network: see [lab.cutShort].
	cutShort fate = "cut short"
)

func (o outcome) failed() bool { return o.fate == requestLost || o.fate == replyLost }

// connectAll has every host dial every VIP.
func (l *lab) connectAll(c care) (all []outcome) {
	l.startHosts()
	for _, b := range l.built.balancers {
		l.forgetAffinity(b)
		for _, client := range l.built.hosts {
			if slices.Contains(client.families, b.family) {
				all = append(all, l.connect(client, b, c))
			}
		}
	}
	return all
}

// startHosts starts the hosts anew, so that they must ask for their neighbours again.
func (l *lab) startHosts() {
	machines := make([][]ovntest.Machine, len(l.nodes))
	for _, h := range l.built.hosts {
		for _, f := range h.families {
			machines[h.chassis] = append(machines[h.chassis], ovntest.Machine{
				Interface: h.iface, VLAN: h.vlan, MAC: h.mac,
				Address: f.prefix(h.subnet, h.number), Gateway: f.address(h.subnet, routerNumber),
			})
		}
	}
	for chassis, node := range l.nodes {
		node.SetMachines(machines[chassis]...)
	}
	for _, h := range l.built.hosts {
		if h.kind == virtual { // it claims its port by asking for its gateway
			gateway := family(4).address(h.subnet, routerNumber)
			l.nodes[0].Connect(ovntest.Packet{From: h.address(4), To: gateway.String() + ":9"})
			l.sync()
		}
	}
}

// connect dials from one source port after another, until one fails or every backend has answered.
func (l *lab) connect(client host, b balancer, c care) outcome {
	const most = 40
	o := outcome{client: client, balancer: b, fate: works}
	backends, cutBefore := l.built.backends(b), l.cutShort()
	for dial := range max(most, c.dials) {
		if dial > 0 {
			l.forgetAffinity(b)
		}
		p := ovntest.Packet{From: client.address(b.family), To: b.vip.String(), Protocol: b.protocol}
		p.SourcePort = 40000 + 37*dial
		trip := l.nodes[0].Connect(p)
		switch backend := trip.Backend.String(); {
		case !slices.Contains(backends, backend):
			o.fate = requestLost
		case !trip.Answered:
			o.fate = replyLost
		case !slices.Contains(o.used, backend):
			o.used = append(o.used, backend)
			if trip.Source != p.From && trip.Backend.Addr() != p.From {
				o.translated++
			}
			if b.hasAffinity() && len(backends) > 1 {
				o.strayed = o.strayed || l.strays(p, trip.Backend, c.returns)
			}
		}
		if o.failed() {
			if l.cutShort() > cutBefore {
				o.fate = cutShort
			}
			break
		}
		if len(o.used) == len(backends) && dial+1 >= c.dials {
			break
		}
	}
	return o
}

// strays has a client return from other source ports, and reports whether it gets another backend.
func (l *lab) strays(p ovntest.Packet, backend netip.AddrPort, returns int) bool {
	for range returns {
		p.SourcePort++
		if l.nodes[0].Connect(p).Backend != backend {
			return true
		}
	}
	return false
}
