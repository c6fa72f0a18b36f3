package delivery

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/ptr"
	"github.com/ovnverify/ovnverify/internal/report"
	"github.com/ovnverify/ovnverify/internal/topology"
)

// mostChoices bounds the choices among ECMP routes, and the backends of a second
// load balancer, that are followed for one connection.
const mostChoices = 64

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
func (f *follower) followFromClients(t *target, backend netip.AddrPort) outcome {
	if t.unused != "" {
		return because(byDesign, "%s", t.unused)
	}
	best := because(noClient, withoutClient)
	// A client whose own port has the backend's address too can show only the request.
	isApart := func(c *client) bool { return !slices.Contains(f.Owners[backend.Addr()], c.port) }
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
		if from.byHost && !slices.ContainsFunc(f.Owners[backend.Addr()], isNeighbor) {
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
		o := f.follow(connection{t, backend, from})
		f.isRecording = false
		switch {
		case from.lastResort && o.status >= suspect && !f.holdsForAnyClient(o):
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
		return f.findLayer(best, func() { f.follow(connection{t, backend, best.client}) })
	}
	return best
}

// holdsForAnyClient reports whether an outcome cannot come of the routes and rules that a platform has for one port.
func (c *checker) holdsForAnyClient(o outcome) bool {
	_, unusable := c.unusablePort(o.owner)
	return unusable || o.foreign || o.layer == report.OpenFlow || o.status == inconclusive
}

// follow does not guess which of several tied flows Open vSwitch prefers: the
// best outcome counts.
func (f *follower) follow(conn connection) outcome {
	f.leg.conn, f.trip.Backend = conn, conn.backend
	best := f.worstChoice(0)
	for rival, rivals := 1, f.trip.Rivals; best.status >= suspect && rival <= rivals; rival++ {
		if other := f.worstChoice(rival); other.status < best.status {
			best, best.unshared = other, true
		}
	}
	return best
}

// worstChoice tries each bucket that the connection may be hashed to.
func (f *follower) worstChoice(rival int) (worst outcome) {
	f.trip.Rival = rival
	f.trip.Start()
	unshared := false
	for choice := range mostChoices {
		o := f.pastACLs()
		unshared = unshared || o.unshared
		if choice == 0 || o.status > worst.status {
			worst = o
		}
		if worst.status == broken || !f.trip.NextWay() {
			break
		}
	}
	worst.unshared = unshared
	return worst
}

// pastACLs makes the round trip again each time that an ACL stops it, and skips
// that ACL's stages: policy is no fault, and must not hide one.
func (f *follower) pastACLs() outcome {
	l := &f.leg
	var toAll, toClient *outcome
	unshared := false
	l.skipped = l.skipped[:0]
	o, stopped := f.roundTrip()
	for ; stopped; o, stopped = f.roundTrip() {
		// Once a request has skipped an ACL, its reply is not one that a client would get.
		isReal := !l.isReply || len(l.skipped) == 0
		if toAll == nil && isReal {
			rule, searched := l.aclAgainstAll()
			unshared = unshared || searched
			if rule != nil {
				toAll = ptr.To(l.deniedToAll(rule))
				toAll.request, toAll.reply = o.request, o.reply
			} else if f.listsHops && toClient == nil && l.lastACL != nil && l.lastACL.Flow != nil {
				toClient = ptr.To(l.deniedToClient())
				toClient.request, toClient.reply = o.request, o.reply
			}
		}
		l.skipped = append(l.skipped, l.aclRunAt(l.End.Hop, l.End.Table))
		f.trip.Repeat()
	}
	if toAll != nil && o.status < inconclusive {
		o = *toAll
	} else if toClient != nil && o.status == delivered {
		o = *toClient
	}
	blamesSetUp := o.status == broken && o.layer == "" && !o.unexplained
	switch {
	case o.status >= unrouted && o.status != inconclusive && l.cutCouldExplain():
		o = o.unproven("the flow dump may lack flows that the packet needs", report.CollectAgain)
	case blamesSetUp && f.pass.Local.Snapshot == nil:
		o = o.unproven("the evidence lacks the node's Open_vSwitch database (conf.db)", report.CollectAgain)
	}
	o.client, o.unshared = l.conn.client, o.unshared || unshared
	return o
}

// roundTrip sends the request and then the reply. If an ACL stops one, the outcome has only the hops.
func (f *follower) roundTrip() (o outcome, stoppedByACL bool) {
	f.lookups = f.lookups[:0]
	request := f.leg.conn.request()
	packet := request.Opening()
	l := f.send(&packet, false)
	if l.stoppedByACL() {
		return outcome{request: l.listHops(nil)}, true
	}
	exit, o := l.judgeRequest()
	o = l.withForeignFlow(o)
	o.request = l.listHops(exit)
	if exit == nil || exit.Hop < 0 || o.status >= suspect || o.owner == l.conn.client.port {
		return o, false
	}

	if l = f.sendReply(exit); l == nil {
		return o, false
	}
	if l.stoppedByACL() {
		return outcome{request: o.request, reply: l.listHops(nil)}, true
	}
	exit, back := l.judgeReply(request)
	back = l.withForeignFlow(back.as(report.ReplyLost))
	back.request, back.reply = o.request, l.listHops(exit)
	back.owner = o.owner
	return back, false
}
