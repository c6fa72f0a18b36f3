package delivery

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"

	"github.com/ovnverify/ovnverify/internal/follow"
	"github.com/ovnverify/ovnverify/internal/ovn"
	"github.com/ovnverify/ovnverify/internal/report"
	"github.com/ovnverify/ovnverify/internal/topology"
)

// An outcome is what became of a class's connections to one backend.
type outcome struct {
	follow.Outcome
	// client is the one that it befell. It is nil if there was none.
	client *follow.Host
	to     ovn.VIPKey
	// onlySome is set if another client of the class got through.
	onlySome bool
	// tried counts the clients.
	tried int
}

const withoutClient = "there is no local port or outside host to send them from"

// followFrom follows a connection from one client of a class and, if that fails, from a few more.
func (c *checker) followFrom(f *follow.Follower, k *class, t *target, backend netip.AddrPort) outcome {
	first := outcome{Outcome: follow.Outcome{Status: follow.NotFollowed, Cause: withoutClient}}
	owners := c.Owners[backend.Addr()]
	// A client that is the backend reaches itself by a short cut, which shows little of the others' way.
	isBackend := func(h *follow.Host) bool {
		mayBeIts := h.IsGuessed() && len(owners) == 0 && h.OnLink(backend.Addr())
		return mayBeIts || slices.Contains(owners, h.Port)
	}
	hasOthers := slices.ContainsFunc(k.clients, func(h *follow.Host) bool { return !isBackend(h) })
	mayBeItself := !hasOthers && k.role != guessed
	for _, from := range k.clients {
		if isBackend(from) && !mayBeItself {
			continue
		}
		isNeighbor := func(owner *topology.Port) bool { return owner.Datapath.Segment == from.Port.Datapath.Segment }
		if from.Forwards() && !slices.ContainsFunc(owners, isNeighbor) {
			const cause = "the host does not send it through this bridge"
			return outcome{Outcome: follow.Outcome{Status: follow.Unseen, Cause: cause}}
		}
		conn := t.connection(from, backend)
		conn.NamesPolicy = k.role == named || c.explains
		o := outcome{Outcome: f.Follow(conn), client: from, to: conn.To, tried: first.tried + 1}
		switch {
		case k.role == management && o.Fails() && !c.holdsForAnyClient(&o.Outcome):
			first.tried = o.tried
			return first
		case first.client == nil, o.Status < first.Status && o.Fails():
			first = o
		case o.Status < first.Status && first.Status == follow.Denied:
			return o // explain shows a client that gets through
		case o.Status < first.Status:
			first.onlySome = true
		}
		first.tried = o.tried
		mayBeAllowed := c.explains && first.Status == follow.Denied && !first.Unmeant
		if needsMore := first.Fails() || mayBeAllowed; !needsMore || first.onlySome || o.tried == mostClients {
			break
		}
	}
	if k.role == management || k.role == named || first.Fails() {
		return first
	}
	for _, conn := range c.rareConnections(k, t, backend, first.client) {
		o := outcome{Outcome: f.Follow(conn), client: conn.Client, to: conn.To, onlySome: true, tried: first.tried + 1}
		if o.Fails() && c.alarmFor(&o, k, t) != none {
			if conn.To != t.dialled() {
				o.Cause = fmt.Sprintf("for %s, %s", describePort(conn.To), cmp.Or(o.Cause, "the connection fails"))
			}
			return o
		}
	}
	return first
}

// holdsForAnyClient reports whether an outcome cannot come of the routes and rules that apply to some clients only.
func (c *checker) holdsForAnyClient(o *follow.Outcome) bool {
	isBackendsOwn := o.Port != nil && o.Port == o.Owner
	return isBackendsOwn || o.Foreign || o.Layer == report.OpenFlow || o.Status == follow.Inconclusive
}

// An alarm is how much a connection's outcome matters.
type alarm uint8

const (
	none alarm = iota
	warning
	doubt
	failure
)

// alarmFor is an error only where the client is surely meant to get through, or the cause is a fault for anyone.
func (c *checker) alarmFor(o *outcome, k *class, t *target) alarm {
	isAsked := k.role == named && c.isNarrow()
	isMeant := t.isMeantFor(k)
	switch {
	case o.Status == follow.Inconclusive:
		return doubt
	case isAsked && o.Status != follow.Doubtful && o.Status >= follow.Denied:
		return failure
	case o.Status == follow.Denied && k.role == named, o.Status == follow.Denied && o.Unmeant && isMeant:
		return warning
	case !o.Fails():
		return none
	case c.platform != "" && k.role != named && o.Remedy.Is(report.DialOwnBackend):
		return none // a platform's tenants set that up, and its operator cannot change it
	case o.Status != follow.Broken:
		return warning
	case c.holdsForAnyClient(&o.Outcome), isMeant && !o.onlySome && k.role != guessed:
		return failure
	}
	return warning
}

// areBackends reports whether some pods are all a VIP's own backends, which need not be its clients.
func (c *checker) areBackends(hosts []*follow.Host, t *target) bool {
	isOther := func(h *follow.Host) bool {
		isIts := func(b netip.AddrPort) bool { return slices.Contains(c.Owners[b.Addr()], h.Port) }
		return !slices.ContainsFunc(t.backends, isIts)
	}
	return len(hosts) > 0 && !slices.ContainsFunc(hosts, isOther)
}
