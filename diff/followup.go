package diff

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"

	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/plaintext"
	"github.com/ovnverify/ovnverify/ovnnb"
)

// This file follows the packet past the group, to each backend in turn.

// translated returns the first packet as a bucket hands it on.
func (j *judge) translated(bucket *openflow.CT) openflow.Packet {
	packet := j.walk.Packet
	packet.Translate(bucket)
	return packet
}

// hairpin requires that a backend which is sent to itself has its source
// translated too; without that it would drop a packet from its own address.
func (j *judge) hairpin(q question, g *openflow.Group) result {
	// A VIP without a port is asked again with its row's protocol, which is
	// the only one that old releases make hairpin flows for.
	if q.protocol == 0 || q.preHairpin == 0 || q.natHairpin == 0 {
		return result{}
	}
	route := q.between(q.preHairpin, q.natHairpin)
	route.UntilSourceNAT = true
	var lost []netip.AddrPort
	var bare uint8
	uncertain := true
	for _, bucket := range g.Buckets {
		ct, _ := bucket.DNAT()
		r := j.throughTies(q, func(q question) result {
			packet := j.translated(ct)
			packet.SetSource(ct.To.Addr())
			route.Way = q.way
			j.aside.Run(j.bridge, route, &packet)
			switch j.aside.End {
			case openflow.Translated:
				return result{}
			case openflow.Uninterpreted, openflow.Looped:
				return unreadable(&j.aside)
			}
			return result{kind: HairpinMissing, message: "a backend cannot reach itself"}
		}, &j.aside)
		if r.kind == Unverified {
			return r
		} else if r.failed() {
			lost = append(lost, ct.To)
			uncertain = uncertain && j.evidence.mayLackAny(j.aside.Steps)
			if f := j.aside.Winner(q.preHairpin); f == nil || f.Priority == 0 {
				bare = q.preHairpin
			}
		}
	}
	if len(lost) == 0 {
		return result{}
	}
	r := found(HairpinMissing, nil, "a backend cannot reach itself through the VIP: %s", plaintext.List(endpoints(slices.Compact(sorted(lost))), 3))
	r.uncertain, r.bare = uncertain, bare
	return r
}

// affinity lets each backend's first packet teach the tables, then sends the
// client's next connection, which must reach a group with that backend alone.
// Taking the registers from the learn action keeps this true of every release.
func (j *judge) affinity(q question, g *openflow.Group) (warning result) {
	if q.learnAffinity == 0 || q.lb.Template {
		return result{} // the option does nothing before 22.12, nor for a template
	}
	for _, bucket := range g.Buckets {
		ct, _ := bucket.DNAT()
		backend, packet := ct.To, j.translated(ct)
		j.aside.Run(j.bridge, q.between(q.learnAffinity, q.learnAffinity), &packet)
		r := found(FlowMissing, nil, "session affinity is lost: no flow remembers the clients of %s", endpoint(backend))
		r.uncertain = j.evidence.mayLackAny(j.aside.Steps)
		if learned := j.aside.Learn; learned != nil {
			r = j.throughTies(q, func(q question) result { return j.returningClient(q, backend, learned) }, &j.aside)
		}
		if r.kind != "" && !takenByPortless(q, backend, r.have) {
			r.lostAffinity = backend
			if r.severity != Warning {
				return r
			}
			warning = r
		}
	}
	return warning
}

// takenByPortless reports whether OVN's own flows overlap: the one for a backend
// without a port also matches the clients of the same address with one.
func takenByPortless(q question, backend netip.AddrPort, have []netip.AddrPort) bool {
	bare := netip.AddrPortFrom(backend.Addr(), 0)
	return bare != backend && slices.Equal(have, []netip.AddrPort{bare}) && slices.ContainsFunc(q.served, func(entries []*entry) bool {
		return entries[0].lb.Affinity && slices.Contains(entries[0].Backends, bare)
	})
}

func (j *judge) returningClient(q question, backend netip.AddrPort, learned *openflow.Learn) result {
	route, packet, w := q.route, q.packet(), &j.aside
	route.Learned, route.Way = learned, q.way
	w.Run(j.bridge, route, &packet)
	client := "a client that returns to " + endpoint(backend)
	switch {
	case w.End == openflow.Uninterpreted || w.End == openflow.Looped:
		return unreadable(w)
	case w.End == openflow.Punted:
		return found(Punted, w.Last.Flow, "%s is sent to the controller, %s", client, decodePunt(w.Controller).effect)
	case w.End == openflow.Dropped:
		return found(Dropped, w.Last.Flow, "a flow drops %s", client)
	case w.End != openflow.Grouped || w.Last.Flow == j.walk.Last.Flow:
		return found(FlowMissing, nil, "session affinity is lost: no flow handles %s", client)
	}
	group, r := j.installedGroup(w)
	if group == nil {
		return r
	}
	r = j.compareBackends([]netip.AddrPort{backend}, group)
	if r.kind == "" {
		ct, _ := group.Buckets[0].DNAT()
		r.message = cmp.Or(bucketProblem(q.site, ct), snatProblem(q, w, ct))
		if r.message == "" {
			return r
		}
		r.kind = GroupDiffers
		if bucketProblem(q.site, ct) == "" && snatFlags(&w.Packet) == markSkipSNAT && reachedWithoutSNAT(q, backend) {
			r.severity = Warning
		}
	}
	r.message, r.flow, r.have, r.uncertain = "for "+client+", "+r.message, w.Last.Flow, backendsOf(nil, group), group.MaybeCut
	return r
}

// snatProblem compares a returning client's SNAT with what the VIP's first packet gets.
func snatProblem(q question, w *openflow.Walk, ct *openflow.CT) string {
	snat := snatMark(q.site, q.entry)
	if flags := snatFlags(&w.Packet); q.Router && flags != snat {
		return fmt.Sprintf("its flow %s, but should %s", snatText[flags][0], snatText[snat][1])
	}
	if marks := marksOf(ct); marks != markNatted && marks != markNatted|snat {
		return fmt.Sprintf("its group sets the conntrack marks %#x, not %#x", marks, markNatted|snat)
	}
	return ""
}

// reachedWithoutSNAT reports whether another VIP with affinity is meant to
// reach a backend without SNAT. Its replies then come back all the same.
func reachedWithoutSNAT(q question, backend netip.AddrPort) bool {
	return slices.ContainsFunc(q.intent.LoadBalancers, func(lb *ovnnb.LoadBalancer) bool {
		return lb.SkipSNAT && lb.Affinity && slices.ContainsFunc(lb.VIPs, func(v ovnnb.VIP) bool { return slices.Contains(v.Backends, backend) })
	})
}
