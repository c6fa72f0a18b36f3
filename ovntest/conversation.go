package ovntest

import (
	"net/netip"
	"slices"
)

// An attempt is one connection, and how far it has come.
type attempt struct {
	client  *machine
	request frame
	// hasThird is unset if the answer ends the exchange.
	hasThird bool
	Handshake
	// arrived is the request as its backend got it.
	arrived frame
}

// A conversation plays every machine's part in some connections.
type conversation struct {
	*wires
	machines []*machine
	// attempts are by their sequence number, which both ends use and no NAT changes.
	attempts map[uint32]*attempt
	asked    bool
}

// converse tries each connection once, on an empty datapath. It reports whether a machine was asked for its MAC.
func converse(w *wires, attempts []*attempt) (asked bool) {
	first := w.nodes[0]
	first.t.Helper()
	c := &conversation{wires: w, machines: first.allMachines(), attempts: map[uint32]*attempt{}}
	for _, m := range c.machines {
		m.waiting = map[netip.Addr][]frame{}
	}
	for _, node := range w.nodes {
		node.purgeDatapath(func(command string) string { return w.control(node, command) })
		w.control(node, "dpctl/flush-conntrack")
		defer w.control(node, "revalidator/purge") // or each change to the flows would have to revalidate them
	}
	for _, a := range attempts {
		first.sequence += 2 // the third packet has the odd number
		a.Handshake, a.request.segment = Handshake{}, segment{flags: syn, seq: first.sequence}
		c.attempts[a.request.seq] = a
		c.send(a.client, a.request)
	}

	unanswered := func(a *attempt) bool { return !a.Answered }
	c.carry(c.hear)
	if len(attempts) > 0 && !slices.ContainsFunc(attempts, unanswered) {
		for _, a := range attempts {
			a.Chosen = translated(a.request.to, a.Backend)
		}
		return c.asked
	}
	// Only ovn-controller can still have a packet, and it may send that to the other node's.
	for idle := 0; idle < 2; idle++ {
		w.awaitControllers()
		if c.carry(c.hear) {
			idle = -1
		}
	}
	if len(attempts) > 0 {
		c.noteChoices(attempts)
	}
	return c.asked
}

func translated(to, got netip.AddrPort) netip.AddrPort {
	if got == to {
		return netip.AddrPort{}
	}
	return got
}

func (c *conversation) noteChoices(attempts []*attempt) {
	var tracked []translation
	for _, node := range c.nodes {
		tracked = append(tracked, node.translations()...)
	}
	for _, a := range attempts {
		i := slices.IndexFunc(tracked, func(t translation) bool {
			return t.to == a.request.to && t.sourcePort == a.request.from.Port()
		})
		if a.Backend.IsValid() {
			a.Chosen = translated(a.request.to, a.Backend)
		} else if i >= 0 {
			a.Chosen = tracked[i].backend
		}
	}
}

// send has a machine send a packet, once it knows the next hop's MAC.
func (c *conversation) send(m *machine, f frame) {
	next := f.to.Addr()
	if !m.Address.Contains(next) {
		next = m.Gateway
	}
	if mac, known := m.neighbours[next]; known {
		c.transmit(m, mac, f)
		return
	}
	if next.IsValid() && m.waiting[next] == nil {
		asker, target := netip.AddrPortFrom(m.Address.Addr(), 0), netip.AddrPortFrom(next, 0)
		c.transmit(m, multicastMAC(next), frame{protocol: solicitation, from: asker, to: target})
	}
	m.waiting[next] = append(m.waiting[next], f)
}

func (c *conversation) transmit(m *machine, dstMAC string, f frame) {
	f.vlan = m.VLAN
	f.srcMAC, f.dstMAC = m.MAC, dstMAC
	c.queue(socket{m.node, m.Interface}, f.encode())
}

// hear gives a frame that left a port to the machines behind it.
func (c *conversation) hear(at socket, f frame) {
	var bystander *machine
	for _, m := range c.machines {
		if at != (socket{m.node, m.Interface}) || f.vlan != m.VLAN {
			continue
		}
		owns := f.to.Addr() == m.Address.Addr()
		switch {
		case f.protocol == solicitation:
			if owns {
				c.asked = true
				c.transmit(m, f.srcMAC, frame{protocol: advertisement, from: f.to, to: f.from})
			}
		case f.protocol == advertisement:
			c.learn(m, f.to.Addr(), f.srcMAC)
		case f.dstMAC != m.MAC:
		case owns:
			c.accept(m, f)
			return
		case m.Forwards && m.Address.Contains(f.to.Addr()):
			c.send(m, f)
			return
		case f.to.Addr().Is4() == m.Address.Addr().Is4():
			bystander = m
		}
	}
	if a := c.attempts[f.seq]; a != nil && bystander != nil && f.flags == syn {
		a.Misdelivered = bystander.Address.Addr()
	}
}

// learn takes the first answer to a machine's question.
func (c *conversation) learn(m *machine, addr netip.Addr, mac string) {
	if m.waiting[addr] == nil {
		return
	}
	m.neighbours[addr] = mac
	for _, f := range m.waiting[addr] {
		c.transmit(m, mac, f)
	}
	delete(m.waiting, addr)
}

// accept has a machine take its next step in a handshake.
func (c *conversation) accept(m *machine, f frame) {
	answer := f.reversed()
	answer.segment = segment{flags: syn | ack, seq: f.seq, ack: f.seq + 1}
	a := c.attempts[f.seq&^1]
	switch {
	case a == nil && f.flags == syn: // a probe, or a packet that ovn-controller has kept since an earlier try
		if m.Unhealthy {
			answer.flags = rst | ack
		}
		c.send(m, answer)
	case a == nil:
	case f.flags == syn && !a.Backend.IsValid():
		a.arrived = f
		a.Backend, a.Source = f.to, f.from.Addr()
		c.send(m, answer)
	case f.flags == syn|ack && m == a.client && answer.from == a.request.from && answer.to == a.request.to:
		if a.Answered = !a.hasThird; a.hasThird {
			answer.segment = segment{flags: ack, seq: f.seq + 1, ack: f.seq + 1}
			c.send(m, answer)
		}
	case f.flags == ack && f.from == a.arrived.from && f.to == a.arrived.to:
		a.Answered = true
	}
}
