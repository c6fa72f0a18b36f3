package connection

import (
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/ovnverify/ovnverify/internal/check/analysis"
	"github.com/ovnverify/ovnverify/internal/check/vip"
	"github.com/ovnverify/ovnverify/internal/conntrack"
	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/expect"
	"github.com/ovnverify/ovnverify/internal/ovn"
	"github.com/ovnverify/ovnverify/internal/report"
	"github.com/ovnverify/ovnverify/internal/topology"
)

// Stale finds connections to a VIP that go to none of its backends.
var Stale = analysis.Check{
	Name:  "connection",
	Needs: evidence.Connections | evidence.Placement | evidence.Flows,
	Uses:  evidence.Wiring,
	After: []string{vip.Check.Name},
	Run:   runStale,
}

// recently is how fresh an entry's last packet must be to show that its client still sends. It is shorter than
// a finding must last by default, so the entries of clients that have just finished never become errors.
const recently = 8 * time.Second

// A tie is some connections that one cause holds, and one flush frees.
type tie struct {
	zone     uint16
	protocol uint8
	// target is the VIP as the client gave it, and backend where its packets go instead of a backend.
	target, backend netip.AddrPort
	// client is set only if they are not translated. Others that are not may be balanced further on, and must stay.
	client netip.AddrPort
}

// A connectionID is the same in each zone that a connection passes untranslated.
type connectionID struct {
	conntrack.Tuple
	protocol uint8
}

func idOf(e *conntrack.Entry) connectionID { return connectionID{e.Original, e.Protocol} }

type judge struct {
	*analysis.Pass
	result analysis.Result
	zones  zones
	// wrong are the VIPs whose new connections fail too, so that a flush would not help.
	wrong map[expect.Subject]bool
	// twins are each connection's entries, in all zones.
	twins map[connectionID][]*conntrack.Entry
}

func runStale(pass *analysis.Pass) analysis.Result {
	j := &judge{
		Pass: pass, zones: newZones(pass.Node),
		wrong: map[expect.Subject]bool{}, twins: map[connectionID][]*conntrack.Entry{},
	}
	table := pass.Connections
	if table.Scope == conntrack.None {
		j.result.JudgedNothing("the connections were not read")
	}
	if table.Cut {
		j.result.Note(fmt.Sprintf("of the connections that may be stale, only %d were judged", conntrack.MostKept))
	}
	for _, f := range pass.Results[vip.Check.Name].Findings {
		j.wrong[f.Subject] = j.wrong[f.Subject] || f.IsError()
	}
	for i := range table.Entries {
		e := &table.Entries[i]
		j.twins[idOf(e)] = append(j.twins[idOf(e)], e)
	}

	ties := map[tie][]*conntrack.Entry{}
	for i := range table.Entries {
		if e := &table.Entries[i]; e.MayBeStuck() && j.isStale(e) {
			t := tie{zone: e.Zone, protocol: e.Protocol, target: e.Original.To, backend: e.Reply.From}
			if !e.Translated() {
				t.client = e.Original.From
			}
			ties[t] = append(ties[t], e)
		}
	}
	for t, entries := range ties {
		j.result.Add(j.finding(t, entries))
	}
	slices.SortFunc(j.result.Findings, report.CompareFindings)
	return j.result
}

// claims returns the VIPs that an entry is for, on the datapath of its zone. Other
// zones, such as the host's and the gateway bridge's, use the same mark in their own ways.
func (j *judge) claims(e *conntrack.Entry) []*expect.VIP {
	dp := j.zones.of(e.Zone).datapath
	if dp == nil {
		return nil
	}
	key := ovn.NewVIPKey(e.Original.To, e.Protocol)
	if claims := dp.Claims(key); claims != nil {
		return claims
	}
	return dp.Claims(key.Portless())
}

func (j *judge) isStale(e *conntrack.Entry) bool {
	claims, z := j.claims(e), j.zones.of(e.Zone)
	leadsThere := func(v *expect.VIP) bool {
		portless := netip.AddrPortFrom(e.Reply.From.Addr(), 0)
		return slices.Contains(v.Backends, e.Reply.From) || slices.Contains(v.Backends, portless)
	}
	isWrong := func(v *expect.VIP) bool { return j.wrong[v.Subject(z.datapath)] }
	switch {
	case !slices.ContainsFunc(claims, j.Target.Has):
		return false
	case slices.ContainsFunc(claims, leadsThere), slices.ContainsFunc(claims, isWrong):
		return false
	case !e.Translated():
		return j.neverBalanced(e)
	case e.Protocol == conntrack.UDP:
		return true
	}
	return j.isGone(z, e.Reply.From.Addr()) // otherwise it drains, which is meant
}

// neverBalanced reports whether an entry that is older than its VIP keeps its packets from every backend.
// Of a connection's entries, it is true for the client's alone, since to flush that one is enough.
func (j *judge) neverBalanced(e *conntrack.Entry) bool {
	if !e.Balanced() && !j.zones.of(e.Zone).startsAt(e.Original.From.Addr()) {
		return false // only a client's own packets are sure to meet the VIP
	}
	passesRouter := false
	for _, twin := range j.twins[idOf(e)] {
		z := j.zones.of(twin.Zone)
		switch {
		case twin == e, z.datapath == nil:
		case twin.Translated():
			return false // a router balances it, though the backend may never answer
		case z.isClients() && twin.MayBeStuck() && !j.zones.of(e.Zone).isClients():
			return false
		case z.datapath.Router:
			passesRouter = true
		}
	}
	if e.Unanswered() || passesRouter || !j.routerServes(e) {
		return true
	}
	j.result.Note("some connections are older than their VIP, and the dump does not say whether they are answered; " +
		`"conntrack -L" does`)
	return false
}

func (j *judge) routerServes(e *conntrack.Entry) bool {
	key := ovn.NewVIPKey(e.Original.To, e.Protocol)
	return slices.ContainsFunc(j.Datapaths, func(dp *expect.Datapath) bool {
		serves := dp.Serves(key) || dp.Serves(key.Portless())
		return serves && dp.Router && dp != j.zones.of(e.Zone).datapath
	})
}

// holder returns the port that has an address on a zone's network, if any works.
func (j *judge) holder(z zone, addr netip.Addr) *topology.Port {
	for _, port := range j.Topology().Owners[addr] {
		isUp := port.Works() || port.Type != topology.VIF
		if isUp && port.Datapath.Component == z.network.Component {
			return port
		}
	}
	return nil
}

// isGone reports whether it is sure that nothing has an address: it belongs on a switch whose hosts are
// all listed, and none of them has it. Of another zone's pods, and of hosts outside, the node knows nothing.
func (j *judge) isGone(z zone, addr netip.Addr) bool {
	if !j.Coverage.Parts.Has(evidence.Wiring) || z.network == nil || j.holder(z, addr) != nil {
		return false
	}
	if slices.ContainsFunc(j.Topology().Owners[addr], (*topology.Port).Works) {
		return false // a physical network may lead to it
	}
	belongs := false
	for _, d := range j.Topology().Datapaths {
		if d.Router || d.Component != z.network.Component || !d.Segment.OnLink(addr) {
			continue
		}
		isRouters := func(p *topology.Port) bool { _, has := p.MACOf(addr); return has }
		if d.Segment.Open || d.Segment.MayAnswerFor(addr) || slices.ContainsFunc(d.Segment.RouterPorts, isRouters) {
			return false
		}
		belongs = true
	}
	return belongs
}

// inUse reports whether a client still sends by an entry. Where a dump has no timeouts, a UDP entry's being
// there shows that: it would expire within minutes, while a TCP entry outlives its ends by days.
func inUse(e *conntrack.Entry) bool {
	if !e.HasTimeout {
		return e.Protocol == conntrack.UDP
	}
	idle, known := e.Idle()
	return known && idle <= recently
}
