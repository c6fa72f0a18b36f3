package delivery

import (
	"net/netip"
	"slices"

	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/ovn"
	"github.com/ovnverify/ovnverify/internal/topology"
)

// mostClients is how many clients must fail before a failure is believed.
const mostClients = 3

// clientPort is above the range of NodePorts.
const clientPort = 54321

// A client is where a connection is followed from.
type client struct {
	// port is a pod's, or the localnet that an outside client comes in by.
	port *topology.Port
	addr netip.Addr
	// frame has the link layer.
	frame openflow.Frame
	// lastResort is set if the client has routes of its own, so that only some of its failures hold for others.
	lastResort bool
	// byHost is set if the node's host has balanced the connection before the
	// bridge sees it. The host also undoes whatever was translated in the reply.
	byHost bool
}

func (c *client) dial(vip ovn.VIPKey) openflow.Frame {
	f := c.frame
	f.Tuple = openflow.Tuple{Protocol: vip.Protocol, Src: netip.AddrPortFrom(c.addr, clientPort), Dst: vip.Addr}
	return f
}

// podsOn names a switch's pods of one address family.
type podsOn struct {
	datapath *topology.Datapath
	ipv6     bool
}

type pods struct {
	// clients are a few pods, far apart in name so that they differ in
	// namespace, and then the node's own port.
	clients []*client
	// cutOff are the ports whose packets no flow takes.
	cutOff []*topology.Port
	// all has one client for each pod that can send, and absent the names of this node's others.
	all    []*client
	absent []string
}

func (c *checker) podsOf(d *topology.Datapath, ipv6 bool) *pods {
	found := c.pods[podsOn{d, ipv6}]
	if found != nil {
		return found
	}
	found = &pods{}
	c.pods[podsOn{d, ipv6}] = found
	var usable, cutOff, management [][]*client
	for _, p := range d.Ports {
		if p.Type != topology.VIF || p.Disabled || c.isElsewhere(p) {
			continue
		}
		isOurs := p.Chassis != nil || p.OFPort() != 0 || c.BelongsHere(p)
		if !isOurs || p.IsContainer() {
			continue
		}
		clients := c.asClients(p, ipv6)
		if len(clients) == 0 {
			continue
		}
		canSend := p.Chassis != nil && p.OFPort() != 0 && !p.IsDown() && !c.linkIsDown(p)
		moved, hasInput := c.inputMoved(p)
		input := c.inputFlow(clients[0])
		// Another port's flow in its place means that the flows are of another moment.
		isOwn := input != nil && slices.Contains([]uint64{p.Cookie, 0}, input.Cookie)
		isOutranked := input != nil && hasInput && !moved
		switch {
		case canSend && input == nil && !moved:
			found.cutOff, cutOff = append(found.cutOff, p), append(cutOff, clients)
		case !canSend, !isOwn && !isOutranked:
			found.absent = append(found.absent, p.Name)
		case isManagement(p):
			management = append(management, clients)
		default:
			usable, found.all = append(usable, clients), append(found.all, clients[0])
		}
	}
	if len(usable) == 0 {
		usable = cutOff
	}
	// One is spare, since a backend is no client for itself.
	if wanted := mostClients + 1; len(usable) > wanted {
		for i := range wanted {
			usable[i] = usable[i*(len(usable)-1)/(wanted-1)]
		}
		usable = usable[:wanted]
	}
	found.clients = slices.Concat(append(usable, management[:min(1, len(management))]...)...)
	return found
}

// asClients returns a port as a client of each router on its subnet, since
// nothing says which is its default gateway.
func (c *checker) asClients(p *topology.Port, ipv6 bool) (clients []*client) {
	for _, a := range p.Addresses {
		if a.Addr().Is6() != ipv6 || a.Addr().IsLinkLocalUnicast() || !p.Admits(a) {
			continue
		}
		for _, routerPort := range p.Datapath.Segment.RouterPorts {
			gateway, ok := routerPort.SubnetOf(a.Addr())
			ofAnotherNode := routerPort.Type == topology.L3Gateway && c.isElsewhere(routerPort)
			if ok && !ofAnotherNode && len(clients) < mostClients {
				frame := openflow.Frame{Port: p.OFPort(), SrcMAC: a.MAC, DstMAC: gateway.MAC}
				clients = append(clients, &client{port: p, addr: a.Addr(), frame: frame, lastResort: isManagement(p)})
			}
		}
		if len(clients) > 0 {
			break
		}
	}
	return clients
}

// inputFlow returns the flow of table 0 that passes a client's packets on, or nil.
func (c *checker) inputFlow(from *client) *openflow.Flow {
	packet := from.dial(anyPortOf(from.addr)).Opening()
	if flow := c.bridge.Winner(0, &packet); flow != nil && len(flow.Actions) > 0 {
		return flow
	}
	return nil
}

// inputMoved reports whether table 0 knows p under another number, as when the
// flows and the interfaces were saved at different times, and whether it knows p at all.
func (c *checker) inputMoved(p *topology.Port) (moved, known bool) {
	if c.movedInputs == nil {
		c.movedInputs = map[uint64]bool{}
		for _, f := range c.bridge.Tables[0] {
			plugged := c.InputOf(f).Port
			c.movedInputs[f.Cookie] = c.movedInputs[f.Cookie] || plugged == nil || f.Cookie != plugged.Cookie
		}
	}
	moved, known = c.movedInputs[p.Cookie]
	return moved, known
}
