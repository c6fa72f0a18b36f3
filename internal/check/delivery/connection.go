package delivery

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/report"
	"github.com/ovnverify/ovnverify/internal/topology"
)

// mostWays bounds the choices among ECMP routes, and the backends of a second
// load balancer, that are followed for one connection.
const mostWays = 64

// A connection is one client's, to one backend of a VIP.
type connection struct {
	*target
	backend netip.AddrPort
	client  *client
}

// request is the first packet, as the bridge gets it.
func (c *connection) request() openflow.Frame {
	to := c.dialled()
	if c.client.byHost {
		to.Addr = netip.AddrPortFrom(c.backend.Addr(), cmp.Or(c.backend.Port(), to.Addr.Port()))
	}
	return c.client.dial(to)
}

// followFromClients follows a connection from one client after another. A failure
// counts only if it befalls them all.
func (w *walker) followFromClients(t *target, backend netip.AddrPort) outcome {
	if t.unused != "" {
		return because(byDesign, "%s", t.unused)
	}
	best := because(noClient, "there is no client to follow it from")
	// A client whose own port has the backend's address too can show only the request.
	isApart := func(c *client) bool { return !slices.Contains(w.Owners[backend.Addr()], c.port) }
	var last *client
	tried := 0
	for _, from := range t.clients {
		if from.addr == backend.Addr() {
			continue // that is a hairpin, which the check of the VIP has judged
		}
		if !isApart(from) && slices.ContainsFunc(t.clients, isApart) {
			continue
		}
		isNeighbor := func(owner *topology.Port) bool { return owner.Datapath.Segment == from.port.Datapath.Segment }
		if from.byHost && !slices.ContainsFunc(w.Owners[backend.Addr()], isNeighbor) {
			return because(byDesign, "the host does not send it through this bridge")
		}
		if last == nil || from.addr != last.addr {
			tried++
		}
		if tried > mostClients {
			break
		}
		if from.lastResort && last != nil {
			break
		}
		o := w.follow(connection{t, backend, from})
		w.isRecording = false
		switch {
		case o.status >= suspect && from.lastResort:
			best.unshared = true
			return best
		case last == nil:
			best = o
		case o.status < best.status:
			best, best.unshared = o, true
		}
		if best.status < suspect && !best.stopsClient {
			break
		}
		last = from
	}
	if best.unexplained {
		return w.findLayer(best, func() { w.follow(connection{t, backend, best.client}) })
	}
	return best
}

// follow does not guess which of several tied flows Open vSwitch prefers: the
// best outcome counts.
func (w *walker) follow(conn connection) outcome {
	w.conn, w.trip.Backend = conn, conn.backend
	best := w.allWays(0)
	for rival, rivals := 1, w.trip.Rivals; best.status >= suspect && rival <= rivals; rival++ {
		if other := w.allWays(rival); other.status < best.status {
			best, best.unshared = other, true
		}
	}
	return best
}

// allWays returns the worst of the ways that a connection may be hashed to.
func (w *walker) allWays(rival int) (worst outcome) {
	w.trip.Rival = rival
	w.trip.Start()
	unshared := false
	for way := range mostWays {
		o := w.roundTrip()
		unshared = unshared || o.unshared
		if way == 0 || o.status > worst.status {
			worst = o
		}
		if worst.status == broken || !w.trip.NextWay() {
			break
		}
	}
	worst.unshared = unshared
	return worst
}

// roundTrip sends the request and the reply, again each time that an ACL has
// to be overruled: policy is no fault, and must not hide one.
func (w *walker) roundTrip() outcome {
	var denial, stop *outcome
	unshared := false
	for w.bypasses = w.bypasses[:0]; ; w.trip.Repeat() {
		o, stopped := w.attempt()
		if stopped.datapath == nil {
			if denial != nil && o.status < broken {
				o = *denial
			} else if stop != nil && o.status == delivered {
				o = *stop
			}
			o.client, o.unshared = w.conn.client, o.unshared || unshared
			return w.unlessDumpIncomplete(o)
		}
		// Once a request was overruled, its reply is not one that a client would get.
		if denial == nil && (!stopped.reply || len(w.bypasses) == 0) {
			rule, searched := w.aclAgainstAll(stopped)
			unshared = unshared || searched
			if rule != nil {
				denied := w.denied(stopped.datapath, rule)
				denial = &denied
			} else if w.wantHops && stop == nil {
				stop = w.clientStopped(stopped.datapath)
			}
		}
		w.bypasses = append(w.bypasses, stopped)
	}
}

// attempt returns an outcome, or else the ACLs that were in the way.
func (w *walker) attempt() (outcome, aclBypass) {
	w.hops, w.lookups, w.reply, w.balancedOn, w.metBalancer = w.hops[:0], w.lookups[:0], false, nil, false
	w.trip.Hop = -1
	request := w.conn.request()
	packet := request.Opening()
	w.send(&packet)
	if stopped, ok := w.stoppedByACL(); ok {
		return outcome{}, stopped
	}
	exit, o := w.judgeRequest()
	o.request = w.listHops(exit)
	if exit == nil || o.status >= suspect || o.owner == w.conn.client.port {
		return o, aclBypass{}
	}

	w.reply, w.requestHops = true, o.request
	if !w.answer(exit, &packet) {
		return o, aclBypass{}
	}
	w.send(&packet)
	if stopped, ok := w.stoppedByACL(); ok {
		return outcome{}, stopped
	}
	exit, back := w.judgeReply(request)
	back.owner, back.request, back.reply = o.owner, o.request, w.listHops(exit)
	return back.as(report.ReplyLost), aclBypass{}
}

// unlessDumpIncomplete takes back an alarm that a gap in the dump could have raised.
func (w *walker) unlessDumpIncomplete(o outcome) outcome {
	if o.status < unrouted || !w.cutCouldExplain() {
		return o
	}
	gap := because(notFollowed, "the flow dump may lack flows on the way")
	gap.client, gap.request, gap.reply, gap.unshared = o.client, o.request, o.reply, true
	return gap
}

// cutCouldExplain reports whether the last packet's fate may lie in a saved
// dump alone. A cut between lines leaves no trace, and takes the last tables.
// Those are subroutines, of which only port security can stop a packet.
func (w *walker) cutCouldExplain() bool {
	end := &w.trip.End
	bySecurity := strings.HasSuffix(w.stages.Of(w.at(end.Hop), end.Table).Name, "_port_sec")
	dump := &w.pass.Coverage
	return dump.Flows != evidence.Whole && (end.Table >= dump.LastTable || bySecurity || dump.Damaged())
}
