package connection

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/ovnverify/ovnverify/internal/conntrack"
	"github.com/ovnverify/ovnverify/internal/endpoint"
	"github.com/ovnverify/ovnverify/internal/plaintext"
	"github.com/ovnverify/ovnverify/internal/report"
)

// finding is an error only if a client still sends, its packets cannot arrive, and a new connection's would.
func (j *judge) finding(t tie, entries []*conntrack.Entry) report.Finding {
	slices.SortFunc(entries, func(a, b *conntrack.Entry) int { return a.Original.From.Compare(b.Original.From) })
	first, z := entries[0], j.zones.of(t.zone)
	claims := j.claims(first)
	v := claims[slices.IndexFunc(claims, j.Target.Has)]
	f := report.Finding{
		Kind: report.ConnectionStale, Subject: v.Subject(z.datapath), Transient: true,
		Key:  fmt.Sprint(zoneKey(t.zone), " ", first.Reply.From),
		Want: endpoint.Strings(v.Usable), Remedy: j.flush(t, entries),
	}
	who := fmt.Sprintf("%s of %s", plaintext.Count(len(entries), "connection"), j.clients(z, entries))
	var lost bool
	if first.Translated() {
		lost = j.isGone(z, t.backend.Addr())
		f.Have = []string{endpoint.Format(t.backend)}
		f.Message = fmt.Sprintf("conntrack ties %s to the old backend %s%s", who, t.backend, j.fateOf(z, v.LB.Service, t))
	} else {
		lost = first.Balanced() && first.Unanswered()
		f.Key = fmt.Sprint(f.Key, " ", t.client)
		f.Message = fmt.Sprintf("%s, from the port %d, began before the VIP existed, so it is not balanced",
			who, t.client.Port())
	}
	if lost && len(v.Usable) > 0 && slices.ContainsFunc(entries, inUse) {
		f.Severity = report.Error
	}
	// A backend's going starts the clock anew, since its clients may be about to finish.
	for _, e := range entries {
		f.Parts = append(f.Parts, fmt.Sprint(f.Key, " ", e.Original.From, " ", lost))
	}
	return f
}

// clients names those of some entries, which are in their order.
func (j *judge) clients(z zone, entries []*conntrack.Entry) string {
	var addresses []netip.Addr
	for _, e := range entries {
		addresses = append(addresses, e.Original.From.Addr())
	}
	var names []string
	for _, addr := range slices.Compact(addresses) {
		name := addr.String()
		if z.isClients() {
			name = fmt.Sprintf("%s (%s)", j.zones.owner(z), addr)
		} else if port := j.holder(z, addr); port != nil {
			name = fmt.Sprintf("%s (%s)", j.zones.name(port), addr)
		}
		names = append(names, name)
	}
	return plaintext.List(names, 3)
}

// fateOf says what has become of an old backend, in words that follow its address.
func (j *judge) fateOf(z zone, service string, t tie) string {
	addr := t.backend.Addr()
	if j.isGone(z, addr) {
		return ", which is gone"
	} else if port := j.holder(z, addr); port != nil {
		return ", an address that " + j.zones.name(port) + " has"
	} else if pod := j.PodAt(service, addr); pod != "" {
		return ", an address that the pod " + pod + " has"
	}
	return "; this node cannot see whether that still answers"
}

// flush names one entry whole. Open vSwitch takes part of a tuple from 3.1, and then searches the zone.
func (j *judge) flush(t tie, entries []*conntrack.Entry) report.Remedy {
	family := "nw"
	if t.target.Addr().Is6() {
		family = "ipv6"
	}
	end := func(side string, address netip.AddrPort) string {
		return fmt.Sprintf("ct_%s_%s=%s,ct_tp_%[2]s=%[4]d", family, side, address.Addr(), address.Port())
	}
	protocol := fmt.Sprint("ct_nw_proto=", t.protocol, ",")
	toVIP := end("dst", t.target)
	if len(entries) == 1 || !takesPartialTuples(j.OVSVersion()) {
		return report.FlushConnections(datapathName(j.Pass), t.zone, protocol+end("src", entries[0].Original.From)+","+toVIP)
	}
	return report.FlushConnections(datapathName(j.Pass), t.zone, protocol+toVIP, end("src", t.backend))
}

func takesPartialTuples(version string) bool {
	var major, minor int
	if _, err := fmt.Sscanf(version, "%d.%d", &major, &minor); err != nil {
		return true
	}
	return slices.Compare([]int{major, minor}, []int{3, 1}) >= 0
}
