package vip

import (
	"net/netip"
	"slices"

	"github.com/ovnverify/ovnverify/internal/endpoint"
	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/plaintext"
	"github.com/ovnverify/ovnverify/internal/report"
	"github.com/ovnverify/ovnverify/internal/topology"
)

// translated returns the first packet as a bucket hands it on.
func (j *judge) translated(bucket *openflow.CT) openflow.Packet {
	packet := j.walk.Packet
	packet.Translate(bucket)
	return packet
}

// hairpin requires that a backend which is sent to itself has its source
// translated too; without that it would drop a packet from its own address.
func (j *judge) hairpin(pr probe, g *openflow.Group) judgement {
	// A VIP without a port is asked again with its row's protocol, which is
	// the only one that old releases make hairpin flows for.
	if pr.protocol == 0 || pr.PreHairpin == 0 || pr.NATHairpin == 0 {
		return judgement{}
	}
	route := pr.Between(pr.PreHairpin, pr.NATHairpin)
	route.UntilSourceNAT = true
	var lost []netip.AddrPort
	var bare uint8
	uncertain := true
	for _, bucket := range g.Buckets {
		ct, _ := bucket.DNAT()
		r := j.throughTies(pr, &j.aside, func() judgement {
			packet := j.translated(ct)
			packet.SetSource(ct.To.Addr())
			j.aside.Run(j.Bridge, route, &packet)
			if j.aside.End == openflow.Translated {
				return judgement{}
			} else if j.aside.Inconclusive() {
				return unreadable(&j.aside)
			}
			return judgement{kind: report.HairpinMissing, message: "a backend cannot reach itself"}
		})
		if r.kind == report.Unverified {
			return r
		} else if r.failed() && !j.isNoClient(pr, ct.To.Addr()) {
			lost = append(lost, ct.To)
			uncertain = uncertain && j.Coverage.MayLackAny(j.aside.Steps)
			if f := j.aside.Winner(pr.PreHairpin); f == nil || f.Priority == 0 {
				bare = pr.PreHairpin
			}
		}
	}
	if len(lost) == 0 {
		return judgement{}
	}
	backends := plaintext.List(endpoint.Strings(slices.Compact(endpoint.Sorted(lost))), 3)
	r := found(report.HairpinMissing, nil, "a backend cannot reach itself through the VIP: %s", backends)
	r.uncertain, r.bare = uncertain, bare
	return r
}

// isNoClient reports whether a backend is known to be on another switch or node, and so to need no hairpin here.
func (j *judge) isNoClient(pr probe, backend netip.Addr) bool {
	if j.Southbound == nil {
		return false
	}
	network := j.Topology()
	here, owners := network.ByKey[pr.Datapath.Key], network.Owners[backend]
	if len(owners) == 0 { // as in another zone, or outside
		return here != nil && network.IsBeyond(here.Segment, backend)
	}
	isHere := func(p *topology.Port) bool {
		isElsewhere := p.Type == topology.VIF && p.Chassis != nil && p.Chassis != network.Self && !p.Standby
		return !isElsewhere && (here == nil || p.Datapath.Segment == here.Segment)
	}
	return !slices.ContainsFunc(owners, isHere)
}
