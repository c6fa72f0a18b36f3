package follow

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/ovnverify/ovnverify/internal/endpoint"
	"github.com/ovnverify/ovnverify/internal/expect"
	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/ovn"
	"github.com/ovnverify/ovnverify/internal/report"
)

// mostChoices bounds the choices among ECMP routes, and the backends of a second
// load balancer, that are followed for one connection.
const mostChoices = 64

// A Connection is one client's.
type Connection struct {
	Client *Host
	To     ovn.VIPKey
	// IsVIP is set if To is meant to be balanced. VIP is its row, if one is known.
	IsVIP bool
	VIP   *expect.VIP
	// Backend, if valid, is the one that the load balancer picks.
	Backend netip.AddrPort

	// NamesPolicy asks for the policy behind any denial, and to rule out a fault. That takes more evidence.
	NamesPolicy bool

	// gateway is the client's, among its gateways.
	gateway int
}

// Follow says what becomes of a connection. It does not guess which router is the client's
// gateway, nor which of several tied flows Open vSwitch prefers: the best outcome counts.
func (f *Follower) Follow(conn Connection) Outcome {
	best := f.bestRival(conn)
	bestConn := conn
	for conn.gateway++; best.Status >= Denied && conn.gateway < len(conn.Client.gateways); conn.gateway++ {
		if other := f.bestRival(conn); other.Status < best.Status {
			best, bestConn = other, conn
		}
		best.unshared = true
	}
	f.isRecording = false
	if best.Unexplained && best.Status == Broken {
		best = f.findLayer(best, func() { f.bestRival(bestConn) })
	}
	return f.blameHome(best)
}

// FollowEachTie is like Follow, but doubts a connection that only one of several tied flows diverts.
func (f *Follower) FollowEachTie(conn Connection) Outcome {
	best := f.Follow(conn)
	for rival, rivals := 0, f.trip.Rivals; best.Status < Inconclusive && rivals > 0 && rival <= rivals; rival++ {
		if o := f.worstChoice(rival); o.Foreign || o.Status == Inconclusive {
			return o.unproven("flows tie, and Open vSwitch may take either", report.FindFlowWriter)
		}
	}
	return best
}

// Backends returns those of the first load balancer that the last connection's request met.
func (f *Follower) Backends() (backends []netip.AddrPort) {
	if f.trip.Balancer == nil {
		return nil
	}
	for _, bucket := range f.trip.Balancer.Buckets {
		if ct, ok := bucket.DNAT(); ok {
			backends = append(backends, ct.To)
		}
	}
	return slices.Compact(endpoint.Sorted(backends))
}

// Record makes the next Follow keep what it takes to answer [Follower.Repeats].
func (f *Follower) Record(e openflow.Endpoints) {
	f.recording.Begin(&f.trip, e)
	f.isRecording = true
}

// Repeats reports whether the flows treat the recorded client's connection to another VIP and backend alike.
func (f *Follower) Repeats(e openflow.Endpoints) bool { return f.recording.AppliesTo(e) }

// MayBeShared reports whether o holds for the connections that repeat its own. One that raises
// an alarm never does, since a recording can mistake a constant for the VIP or the backend.
func (o *Outcome) MayBeShared() bool { return !o.unshared && !o.Fails() && !o.Unmeant }

func (f *Follower) bestRival(conn Connection) Outcome {
	f.leg.conn, f.trip.Backend = conn, conn.Backend
	best := f.worstChoice(0)
	for rival, rivals := 1, f.trip.Rivals; best.Fails() && rival <= rivals; rival++ {
		if other := f.worstChoice(rival); other.Status < best.Status {
			best, best.unshared = other, true
		}
	}
	return best
}

// worstChoice tries each bucket that the connection may be hashed to.
func (f *Follower) worstChoice(rival int) (worst Outcome) {
	f.trip.Rival = rival
	f.trip.Start()
	unshared := false
	var balancer *openflow.Group
	for choice := range mostChoices {
		o := f.pastACLs()
		unshared, balancer = unshared || o.unshared, cmp.Or(balancer, f.trip.Balancer)
		if choice == 0 || o.Status > worst.Status {
			worst = o
		}
		// Whoever gave no backend asks for them next.
		wantsBackends := balancer != nil && !f.leg.conn.Backend.IsValid()
		if worst.Status == Broken || wantsBackends || !f.trip.NextWay() {
			break
		}
	}
	worst.unshared, f.trip.Balancer = unshared, balancer
	return worst
}

// pastACLs holds the conversation again each time that an ACL stops it, and skips that
// ACL's stages. A fault behind them outweighs the denial, but nothing better does.
func (f *Follower) pastACLs() Outcome {
	l := &f.leg
	l.skipped = l.skipped[:0]
	o := f.converse()
	if o.Status != Denied || !f.SeesPastACLs || l.packet == third {
		return o
	}
	denial := o
	for o.Status == Denied && l.stoppedByACL() {
		l.skipped = append(l.skipped, l.aclRunAt(l.End.Hop, l.End.Table))
		f.trip.Repeat()
		o = f.converse()
		// Once a request has skipped an ACL, its reply is not one that a client would get.
		if o.Status == Denied && o.Unmeant && !denial.Unmeant && l.packet == request {
			denial = o
		}
		denial.unshared = denial.unshared || o.unshared
	}
	outweighs := o.Status >= Unrouted && !denial.Unmeant
	if outweighs || o.Status >= Inconclusive {
		o.unshared = denial.unshared
		return o
	}
	return denial
}
