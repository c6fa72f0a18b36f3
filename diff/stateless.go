package diff

import (
	"net/netip"
	"slices"

	"github.com/ovnverify/ovnverify/internal/openflow"
)

// With use_stateless_nat, a router with several gateway ports does without
// conntrack: a group picks a number, and a flow for each number rewrites the
// destination. With one backend there is no group.

// rewritesStatelessly reports whether the first packet's walk took that form.
func (j *judge) rewritesStatelessly(q question) bool {
	if !q.Router || !q.lb.StatelessNAT {
		return false
	}
	if j.walk.End == openflow.Grouped {
		return j.walk.Last.Table < q.balancer
	}
	return j.walk.End == openflow.Left && j.walk.Packet.Destination() != q.Addr
}

// rewrites returns where the buckets' packets are addressed to at the end, in
// order, and the first that is not rewritten.
func (j *judge) rewrites(q question, g *openflow.Group) (have []netip.AddrPort, failure result) {
	w := &j.aside
	for _, bucket := range g.Buckets {
		w.RunBucket(j.bridge, q.route, &j.walk, bucket)
		var r result
		switch to := w.Packet.Destination(); {
		case w.End == openflow.Left && to != q.Addr:
			have = append(have, to)
		case w.End == openflow.Punted:
			r = found(Punted, w.Last.Flow, "new connections are sent to the controller, %s", decodePunt(w.Controller).effect)
		case w.End == openflow.Dropped:
			r = found(Dropped, w.Last.Flow, "a flow drops new connections")
		case w.End == openflow.Left, w.End == openflow.Missed:
			r = found(FlowMissing, nil, "no flow rewrites the packets of bucket %d, so they go on addressed to the VIP", bucket.ID)
			r.uncertain = j.evidence.mayLack(q.balancer)
		case w.End == openflow.Grouped:
			r = found(Unverified, w.Last.Flow, "a bucket of its group leads to another group, which ovnverify does not follow")
		default:
			r = unreadable(w)
		}
		if failure.kind == "" {
			failure = r
		}
	}
	return sorted(have), failure
}

func (j *judge) statelessNAT(q question) (r result) {
	want, have := sorted(q.Backends), []netip.AddrPort{j.walk.Packet.Destination()} // health checks are ignored
	var group *openflow.Group
	if j.walk.End == openflow.Grouped {
		group, r = j.installedGroup(&j.walk)
		if group == nil {
			return r
		}
		have, r = j.rewrites(q, group)
	}
	switch {
	case len(want) == 0 && len(have) == 0:
		return unserved(q, PassesOn, r)
	case r.kind != "":
	case !slices.Equal(want, have):
		r = found(BackendsDiffer, nil, "its stateless NAT %s", difference(want, have, 0))
	case group != nil:
		r = compareMethod(q, group)
	}
	if r.flow == nil {
		r.flow = j.walk.Last.Flow
	}
	r.want, r.have, r.balanced = want, have, r.kind == ""
	r.uncertain = r.uncertain || r.failed() && group != nil && group.MaybeCut
	return r
}
