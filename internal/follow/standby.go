package follow

import (
	"slices"

	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/topology"
)

// A node sends a gateway port's packets to the first chassis of a list that is alive. ovn-controller
// sorts that by priority, and the first of them that is alive also takes the port.

// wrongGateway reports a list that has a standby before the port's chassis, or lacks that chassis.
func (l *leg) wrongGateway(out *topology.Port, exit *openflow.Exit) (o Outcome, ok bool) {
	if !l.isElsewhere(out) {
		return o, false
	}
	const cause = "%s sends the packets for its gateway to %s, though that is on %s"
	d := l.at(exit.Hop)
	for _, port := range slices.Concat([]uint16{exit.Port}, exit.Spares) {
		switch to := l.Interfaces[port].To; {
		case to == nil, to == out.Chassis:
			return o, false
		case out.PassesOver(to):
			return bridgeFault(cause, d, to, out.Chassis).at(d).by(out), true
		}
	}
	// The port may be about to move to one of those.
	return o, false
}

// failOver moves a packet for a gateway port on to that port's chassis, if those before it in the list
// outrank it. They must be down, or one of them would have the port.
func (l *leg) failOver() {
	if l.exit == nil || l.exit.Hop < 0 || len(l.exit.Spares) == 0 {
		return
	}
	out := outportOf(l.at(l.exit.Hop), &l.exit.Packet)
	if out == nil || out.Chassis == nil {
		return
	}
	i := slices.IndexFunc(l.exit.Spares, func(port uint16) bool { return l.Interfaces[port].To == out.Chassis })
	if _, wrong := l.wrongGateway(out, l.exit); i >= 0 && !wrong {
		l.exit.Port, l.exit.Spares = l.exit.Spares[i], l.exit.Spares[i+1:]
	}
}
