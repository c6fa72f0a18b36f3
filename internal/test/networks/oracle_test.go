package networks

import (
	"io"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify/ovntest"
)

// care says how hard the oracle looks.
type care struct {
	// dials is how often a client dials each backend where there are equal routes. Only chance shows that one fails.
	dials int
	// returns is how often a client comes back to a VIP with affinity, for the same reason.
	returns int
	// forgets is set if the routers forget their neighbours before a fault, which may stop only a host that is new.
	forgets bool
	// twice is set if UDP clients send a second datagram, which meets no load balancer's group.
	twice bool
}

var (
	quickly   = care{dials: 6, returns: 2}
	carefully = care{dials: 40, returns: 20, forgets: true}
)

// try builds a network and has its hosts connect, and then again with its fault. It saves each trial in a folder.
func (l *lab) try(n network, c care, folder string) []*trial {
	if !n.hasECMP() {
		c.dials = 1
	}
	l.build(n)
	whole := l.observe(c, filepath.Join(folder, "whole"))
	l.liftDenials(whole, c)
	trials := []*trial{whole}
	for zone := range n.zones() {
		if c.forgets {
			l.sbctl(zone, "--all destroy MAC_Binding")
			l.sync()
		}
	}
	if fault, ok := l.inject(); ok {
		l.startHosts()
		damaged := l.observe(c, filepath.Join(folder, "damaged"))
		damaged.Fault, damaged.FaultKind = fault.String(), n.fault.kind
		for i, o := range damaged.Outcomes {
			o.Before, o.Unhindered = &whole.Outcomes[i].result, whole.Outcomes[i].Unhindered
		}
		trials = append(trials, damaged)
	}
	saveTrials(l.t, folder, n, trials)
	trials, err := loadTrials(folder)
	require.NoError(l.t, err)
	return trials
}

// observe has every host dial every VIP, and saves the nodes as they then are.
func (l *lab) observe(c care, folder string) *trial {
	n := l.built
	t := &trial{Seed: n.seed, Shape: n.shape, Nodes: chassisNames[:n.chassis], Denies: n.denies(), folder: folder}
	for {
		states := l.movingParts()
		t.Outcomes = n.pairs(states)
		// A hairpin teaches the bridge a flow that can break other clients, so those go first.
		isHairpin := func(o *outcome) bool { return slices.Contains(o.VIP.Backends, o.self()) }
		l.connect(slices.DeleteFunc(slices.Clone(t.Outcomes), func(o *outcome) bool { return !isHairpin(o) }), c)
		l.connect(slices.DeleteFunc(slices.Clone(t.Outcomes), isHairpin), c)
		l.saveAtRest(folder)
		if slices.Equal(states, l.movingParts()) {
			return t
		}
		l.sync()
	}
}

// movingParts lists the rows that can change by themselves while hosts connect: backends' health, and active gateways.
func (l *lab) movingParts() []string {
	if !l.built.hasStandby() && len(l.built.probeCommands()) == 0 {
		return nil
	}
	rows := l.nodes[0].Run("ovn-sbctl", "--format=csv", "--data=bare", "--no-headings",
		"--", "--columns=ip,protocol,status", "list", "Service_Monitor",
		"--", "--columns=logical_port,chassis", "find", "Port_Binding", "type=chassisredirect")
	return slices.Sorted(strings.Lines(rows))
}

// pairs returns an empty outcome for each client and VIP.
func (n network) pairs(movingParts []string) (all []*outcome) {
	for _, b := range n.balancers {
		v := vip{Key: b.key(), Target: b.vip, Protocol: b.protocol, On: b.on, Affinity: b.hasAffinity()}
		v.SkipSNAT = slices.Contains(b.options, "options:skip_snat=true")
		v.Backends = slices.DeleteFunc(n.backends(b), func(backend string) bool {
			offline := netip.MustParseAddrPort(backend).Addr().String() + "," + b.protocol + ",offline\n"
			return b.checked && slices.Contains(movingParts, offline)
		})
		for _, h := range n.hosts {
			if h.kind != upstream && slices.Contains(h.families, b.family) {
				isFar := func(backend string) bool { return n.host(backend).router != h.router }
				near := slices.Contains(b.on, h.lan) && h.kind != outsider && !slices.ContainsFunc(b.backends, isFar)
				all = append(all, &outcome{VIP: v, near: near, Client: client{
					Name: h.name, Kind: h.kind, Address: h.address(b.family),
					Node: chassisNames[h.chassis], Switch: h.lan, Router: h.router,
				}})
			}
		}
	}
	return all
}

// liftDenials tells failures by policy from others: it tries them again without the rules that deny packets.
func (l *lab) liftDenials(t *trial, c care) {
	var again []*outcome
	for _, o := range t.Outcomes {
		if t.Denies && o.fate() != works {
			unhindered := &outcome{Client: o.Client, VIP: o.VIP, near: o.near}
			again, o.Unhindered = append(again, unhindered), &unhindered.result
		}
	}
	if len(again) == 0 {
		return
	}
	for zone := range l.built.zones() {
		lift, restore := l.built.denials(zone)
		l.nbctl(zone, lift...)
		if l.built.fault.kind != "" {
			defer l.nbctl(zone, restore...)
		}
	}
	l.connect(again, c)
}

// A dial is one connection.
type dial struct {
	*outcome
	packet ovntest.Packet
	ovntest.Handshake
}

func (l *lab) newDials(o *outcome, count int, c care) (dials []*dial) {
	for range count {
		l.sourcePort = 20000 + (l.sourcePort+37)%20000
		p := ovntest.Packet{From: o.Client.Address, To: o.VIP.Target.String(), Protocol: o.VIP.Protocol}
		p.SourcePort, p.Twice = l.sourcePort, c.twice
		dials = append(dials, &dial{outcome: o, packet: p})
	}
	return dials
}

func (l *lab) dialAll(dials []*dial) {
	if len(dials) == 0 {
		return
	}
	packets := make([]ovntest.Packet, len(dials))
	for i, d := range dials {
		packets[i] = d.packet
	}
	for i, h := range l.nodes[0].ConnectAll(packets...) {
		dials[i].Handshake = h
	}
}

func (d *dial) way() string {
	if d.Chosen.IsValid() {
		return d.Chosen.String()
	}
	return noBackend
}

// connect has clients dial from new source ports, in waves, until each has been given every backend.
func (l *lab) connect(open []*outcome, c care) {
	for _, o := range open {
		o.Ways = map[string]fates{}
	}
	for wave := 1; len(open) > 0; wave++ {
		var dials []*dial
		for _, o := range open {
			dials = append(dials, l.newDials(o, o.dialsInWave(c), c)...)
		}
		l.dialAll(dials)
		l.record(dials)
		if wave == 1 {
			l.comeBack(dials, c)
		}
		if slices.ContainsFunc(open, func(o *outcome) bool { return o.VIP.Affinity }) {
			l.forgetAffinity()
		}
		open = slices.DeleteFunc(slices.Clone(open), func(o *outcome) bool { return o.isComplete(c) })
	}
}

func (o *outcome) dialsInWave(c care) int {
	switch {
	case o.VIP.Affinity && len(o.VIP.Backends) > 1: // more would go where the first went
		return 1
	case len(o.VIP.Backends) > 1:
		return len(o.VIP.Backends) * max(2, o.dialsPerWay(c))
	}
	return o.dialsPerWay(c)
}

func (o *outcome) dialsPerWay(c care) int {
	if o.near {
		return 1
	}
	return c.dials
}

// isComplete reports whether every backend has been chosen, or more dials are most unlikely to find another.
func (o *outcome) isComplete(c care) bool {
	const enough = 24
	dialled := 0
	for _, way := range o.Ways {
		for _, count := range way {
			dialled += count
		}
	}
	if len(o.Ways) == 1 && o.Ways[noBackend] != nil {
		return dialled >= o.dialsPerWay(c)
	}
	unseen := slices.ContainsFunc(o.VIP.Backends, func(backend string) bool { return o.Ways[backend] == nil })
	return !unseen || dialled >= enough
}

func (l *lab) record(dials []*dial) {
	type way struct {
		*outcome
		backend string
	}
	someCut, cut := l.cutShort(), map[way]bool{}
	for _, d := range dials {
		f := requestLost
		if d.Answered {
			f = works
		} else if d.Backend.IsValid() {
			f = replyLost
		}
		if f != works && someCut { // the log does not say which, so one connection of each way goes alone
			w := way{d.outcome, d.way()}
			if _, tried := cut[w]; !tried {
				l.nodes[0].Connect(d.packet)
				cut[w] = l.cutShort()
			}
			if cut[w] {
				f = cutShort
			}
		}
		if d.Ways[d.way()] == nil {
			d.Ways[d.way()] = fates{}
		}
		d.Ways[d.way()][f]++
		if d.Answered && d.Source != d.Client.Address && d.Backend.Addr() != d.Client.Address {
			d.Translated = true
		}
		if f == requestLost && l.built.isOutside(d.Misdelivered) {
			d.LeftOVN = true
		}
	}
}

func (n network) isOutside(addr netip.Addr) bool {
	return slices.ContainsFunc(n.hosts, func(h host) bool {
		outside := h.kind == outsider || h.kind == upstream
		return outside && slices.Contains([]netip.Addr{h.address(4), h.address(6)}, addr)
	})
}

// comeBack has clients return from other source ports, to see whether affinity holds.
func (l *lab) comeBack(first []*dial, c care) {
	var returns []*dial
	for _, d := range first {
		if d.Answered && d.VIP.Affinity && len(d.VIP.Backends) > 1 {
			returns = append(returns, l.newDials(d.outcome, c.returns, c)...)
		}
	}
	l.dialAll(returns)
	l.cutShort()
	for _, d := range returns {
		d.Strayed = d.Strayed || d.Ways[d.way()] == nil
	}
}

// cutShort reports whether, since the last call, the dummy datapath has dropped a
// packet for too many passes through conntrack. The kernel's would have let it through.
func (l *lab) cutShort() (found bool) {
	for chassis, node := range l.nodes {
		log, err := os.Open(filepath.Join(node.Dir, "ovs-vswitchd.log"))
		require.NoError(l.t, err)
		news, err := io.ReadAll(io.NewSectionReader(log, l.logRead[chassis], 1<<40))
		log.Close()
		require.NoError(l.t, err)
		l.logRead[chassis] += int64(len(news))
		found = found || strings.Contains(string(news), "Max recirculation depth exceeded")
	}
	return found
}
