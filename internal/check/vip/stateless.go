package vip

import (
	"net/netip"
	"slices"

	"github.com/ovnverify/ovnverify/internal/endpoint"
	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/ovn"
	"github.com/ovnverify/ovnverify/internal/report"
)

// With use_stateless_nat, a router with several gateway ports does without
// conntrack: a group picks a number, and a flow for each number rewrites the
// destination. With one backend there is no group.

// rewritesStatelessly reports whether the first packet's walk took that form.
func (j *judge) rewritesStatelessly(pr probe) bool {
	if !pr.Router || !pr.LB.StatelessNAT {
		return false
	}
	if j.walk.End == openflow.Grouped {
		return j.walk.Last.Table < pr.Balancer
	}
	return j.walk.End == openflow.Left && j.walk.Packet.Tuple().Dst != pr.Addr
}

// rewrites returns where the buckets' packets are addressed to at the end, in
// order, and the first that is not rewritten.
func (j *judge) rewrites(pr probe, g *openflow.Group) (have []netip.AddrPort, failure judgement) {
	w := &j.aside
	for _, bucket := range g.Buckets {
		w.RunBucket(j.Bridge, pr.Route, &j.walk, bucket)
		var r judgement
		switch to := w.Packet.Tuple().Dst; {
		case w.End == openflow.Left && to != pr.Addr:
			have = append(have, to)
		case w.End == openflow.Punted:
			r = punted(w, "new connections are")
		case w.End == openflow.Dropped:
			r = found(report.Dropped, w.Last.Flow, "a flow drops new connections")
		case w.End == openflow.Left, w.End == openflow.Missed:
			r = found(report.FlowMissing, nil,
				"no flow rewrites the packets of bucket %d, so they go on addressed to the VIP", bucket.ID)
			r.uncertain = j.Coverage.MayLack(pr.Balancer)
		case w.End == openflow.Grouped:
			r = found(report.Unverified, w.Last.Flow,
				"a bucket of its group leads to another group, which ovnverify does not follow")
		default:
			r = unreadable(w)
		}
		if failure.kind == "" {
			failure = r
		}
	}
	return endpoint.Sorted(have), failure
}

func (j *judge) statelessNAT(pr probe) (r judgement) {
	want := endpoint.Sorted(pr.Backends) // health checks are ignored
	have := []netip.AddrPort{j.walk.Packet.Tuple().Dst}
	var group *openflow.Group
	if j.walk.End == openflow.Grouped {
		group, r = j.installedGroup(&j.walk)
		if group == nil {
			return r
		}
		have, r = j.rewrites(pr, group)
	}
	switch {
	case len(want) == 0 && len(have) == 0:
		return unserved(pr, ovn.PassesOn, r)
	case r.kind != "":
	case !slices.Equal(want, have):
		r = found(report.BackendsDiffer, nil, "its stateless NAT %s", difference(want, have, 0))
	case group != nil:
		r = j.compareMethod(pr.group, group)
	}
	if r.flow == nil {
		r.flow = j.walk.Last.Flow
	}
	r.want, r.have = want, have
	r.balanced = r.kind == ""
	if r.failed() && j.Coverage.MayLackBuckets(group) {
		r.uncertain = true
	}
	return r
}
