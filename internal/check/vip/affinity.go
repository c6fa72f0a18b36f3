package vip

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/ovnverify/ovnverify/internal/endpoint"
	"github.com/ovnverify/ovnverify/internal/expect"
	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/ovn"
	"github.com/ovnverify/ovnverify/internal/report"
	"github.com/ovnverify/ovnverify/ovnnb"
)

// affinity walks each backend's first packet to the learn action, and then the client's next connection
// with what was learned. That must reach a group with this backend alone. Taking the registers from the
// learn action keeps this true of every release.
func (j *judge) affinity(pr probe, g *openflow.Group) (warning judgement) {
	if pr.LearnAffinity == 0 || pr.LB.Template {
		return judgement{} // the option does nothing before 22.12, nor for a template
	}
	// With one backend, a client that is not remembered has no other to go to, so that is only a warning.
	hasChoice := len(g.Buckets) > 1
	for _, bucket := range g.Buckets {
		ct, _ := bucket.DNAT()
		backend, packet := ct.To, j.translated(ct)
		j.aside.Run(j.Bridge, pr.Between(pr.LearnAffinity, pr.LearnAffinity), &packet)
		r := found(report.FlowMissing, nil,
			"session affinity is lost: no flow remembers the clients of %s", endpoint.Format(backend))
		r.uncertain = j.Coverage.MayLackAny(j.aside.Steps)
		learned := j.aside.Learn
		if learned == nil && !hasChoice && j.aside.End == openflow.Left {
			r.severity = report.Warning
		}
		if learned != nil {
			r = j.throughTies(pr, &j.aside, func() judgement {
				if r := j.returningClient(pr, backend, learned, hasChoice); !takenByPortless(pr, backend, r.have) {
					return r
				}
				return judgement{}
			})
		}
		if r.kind != "" {
			r.lostAffinity = backend
			if r.severity != report.Warning {
				return r
			}
			warning = r
		}
	}
	return warning
}

// takenByPortless reports whether OVN's own flows overlap: the one for a backend
// without a port also matches the clients of the same address with one.
func takenByPortless(pr probe, backend netip.AddrPort, have []netip.AddrPort) bool {
	portless := netip.AddrPortFrom(backend.Addr(), 0)
	has := func(vips []*expect.VIP) bool {
		return vips[0].LB.Affinity && slices.Contains(vips[0].Backends, portless)
	}
	return portless != backend && slices.Equal(have, []netip.AddrPort{portless}) && slices.ContainsFunc(pr.Served, has)
}

func (j *judge) returningClient(pr probe, backend netip.AddrPort, learned *openflow.Learn, hasChoice bool) judgement {
	route, w := pr.Route, &j.aside
	route.Learned = learned
	j.send(w, pr, route)
	client := "a client that returns to " + endpoint.Format(backend)
	switch {
	case w.Inconclusive():
		return unreadable(w)
	case w.End == openflow.Punted:
		return punted(w, client+" is")
	case w.End == openflow.Dropped:
		return found(report.Dropped, w.Last.Flow, "a flow drops %s", client)
	case w.End != openflow.Grouped || w.Last.Flow == j.walk.Last.Flow:
		r := found(report.FlowMissing, nil, "session affinity is lost: no flow handles %s", client)
		if w.End == openflow.Grouped && !hasChoice {
			r.severity = report.Warning
		}
		return r
	}
	group, r := j.installedGroup(w)
	if group == nil {
		return r
	}
	r = j.compareBackends([]netip.AddrPort{backend}, group)
	if r.kind == "" {
		ct, _ := group.Buckets[0].DNAT()
		r.message = cmp.Or(bucketProblem(pr.group, ct), flagsProblem(pr, w), marksProblem(pr.group, ct))
		if r.message == "" {
			return r
		}
		r.kind = report.GroupDiffers
		onlySkipsSNAT := bucketProblem(pr.group, ct) == "" && ovn.SNATFlags(&w.Packet) == ovn.MarkSkipSNAT
		if onlySkipsSNAT && reachedWithoutSNAT(pr, backend) {
			r.severity = report.Warning
		}
	}
	r.message, r.flow = "for "+client+", "+r.message, w.Last.Flow
	r.have, r.uncertain = ovn.BackendsOf(nil, group), j.Coverage.MayLackBuckets(group)
	return r
}

// reachedWithoutSNAT reports whether another VIP with affinity is meant to
// reach a backend without SNAT. Its replies then come back all the same.
func reachedWithoutSNAT(pr probe, backend netip.AddrPort) bool {
	hasBackend := func(v ovnnb.VIP) bool { return slices.Contains(v.Backends, backend) }
	return slices.ContainsFunc(pr.Intent.LoadBalancers, func(lb *ovnnb.LoadBalancer) bool {
		return lb.SkipSNAT && lb.Affinity && slices.ContainsFunc(lb.VIPs, hasBackend)
	})
}
