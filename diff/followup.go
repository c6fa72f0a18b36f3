package diff

import (
	"net/netip"
	"slices"

	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/plaintext"
)

// This file follows the packet past the group, to each backend in turn.

// translated returns the first packet as a bucket hands it on.
func (j *judge) translated(backend netip.AddrPort) openflow.Packet {
	packet := j.walk.Packet
	packet.SetDestination(backend)
	packet.Set(openflow.CTMark.All(), openflow.Uint(markNatted))
	return packet
}

// hairpin requires that a backend which is sent to itself has its source
// translated too; without that it would drop a packet from its own address.
func (j *judge) hairpin(q question) result {
	// A VIP without a port is asked again with its row's protocol, which is
	// the only one that old releases make hairpin flows for.
	if q.protocol == 0 || q.preHairpin == 0 || q.natHairpin == 0 {
		return result{}
	}
	route := q.between(q.preHairpin, q.natHairpin)
	route.UntilSourceNAT = true
	var lost []netip.AddrPort
	uncertain := true
	for _, backend := range q.want {
		packet := j.translated(backend)
		packet.SetSource(backend.Addr())
		switch j.aside.Run(j.bridge, route, &packet); j.aside.End {
		case openflow.Translated:
		case openflow.Uninterpreted, openflow.Looped:
			return unreadable(&j.aside)
		default:
			lost = append(lost, backend)
			uncertain = uncertain && j.evidence.mayLackAny(j.aside.Steps)
		}
	}
	if len(lost) == 0 {
		return result{}
	}
	r := found(HairpinMissing, nil, "a backend cannot reach itself through the VIP: %s", plaintext.List(endpoints(slices.Compact(lost)), 3))
	r.uncertain = uncertain
	return r
}

// affinity lets each backend's first packet teach the tables, then sends the
// client's next connection, which must reach a group with that backend alone.
// Taking the registers from the learn action keeps this true of every release.
func (j *judge) affinity(q question) result {
	if q.learnAffinity == 0 || q.lb.Template {
		return result{} // the option does nothing before 22.12, nor for a template
	}
	for _, backend := range q.want {
		packet := j.translated(backend)
		j.aside.Run(j.bridge, q.between(q.learnAffinity, q.learnAffinity), &packet)
		r := found(FlowMissing, nil, "session affinity is lost: no flow remembers the clients of %s", endpoint(backend))
		r.uncertain = j.evidence.mayLackAny(j.aside.Steps)
		if j.aside.Learn != nil {
			r = j.returningClient(q, backend, j.aside.Learn)
		}
		if r.kind != "" && !takenByPortless(q, backend, r.have) {
			r.lostAffinity = backend
			return r
		}
	}
	return result{}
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
	route.Learned = learned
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
	if r = j.compareBackends([]netip.AddrPort{backend}, group); r.kind == "" {
		ct, _ := group.Buckets[0].DNAT()
		if r.message = bucketProblem(q.site, ct); r.message == "" {
			return r
		}
		r.kind = GroupDiffers
	}
	r.message, r.flow, r.have, r.uncertain = "for "+client+", "+r.message, w.Last.Flow, backendsOf(nil, group), group.MaybeCut
	return r
}
