package audit

import (
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/ovn/match"
	"github.com/ovnverify/ovnverify/internal/ovn/ovnflow"
	"github.com/ovnverify/ovnverify/internal/ovn/portaddr"
	"github.com/ovnverify/ovnverify/internal/topology"
)

const securityStage = "port security"

// From 22.06, ovn-controller makes port security's flows itself. They set a
// flag to refuse a packet, and a logical flow then drops it.
const refusedFlag = 1 << 12

// A securityRule is one flow of port security, as a match on top of its port.
type securityRule struct {
	// match has {mac}, {ip} and {link-local} in place of the port's addresses.
	match   string
	refuses bool
	// essential rules are what port security means. Any other is required only
	// if other ports have it.
	essential bool
}

const (
	fromPort = `inport == "" && `
	toPort   = `outport == "" && `
	fromMAC  = fromPort + "eth.src == {mac} && "
	toMAC    = toPort + "eth.dst == {mac} && "
	zeroMAC  = "00:00:00:00:00:00"
)

// The rules for a port, for each of its entries, for an entry that has
// addresses of some family, and for each address.
var (
	portRules = []securityRule{
		{fromPort + "1", true, true},
		{toPort + "1", true, true},
		{fromPort + "arp", false, false},
		{fromPort + "arp", true, false},
		{fromPort + "icmp6.type == 135", false, false},
		{fromPort + "icmp6.type == 136", true, false},
	}
	entryRules = []securityRule{
		{toMAC + "1", false, true},
		{fromPort + "nd.sll == {{mac}, " + zeroMAC + "}", false, false},
	}
	noAddressRules = []securityRule{
		{fromMAC + "1", false, true},
		{fromMAC + "arp.sha == {mac}", false, false},
	}
	anyAddressRules = []securityRule{{toMAC + "ip", true, false}}
	ipv4Rules       = []securityRule{
		{fromMAC + "ip4.src == 0.0.0.0 && ip4.dst == 255.255.255.255 && udp.src == 68 && udp.dst == 67", false, false},
		{toMAC + "ip4.dst == {255.255.255.255, 224.0.0.0/4}", false, false},
	}
	noIPv6Rules = []securityRule{{fromPort + "nd.tll == {{mac}, " + zeroMAC + "}", false, false}}
	ipv6Rules   = []securityRule{
		{fromMAC + "ip6.src == {link-local}", false, false},
		{fromMAC + "ip6.src == :: && ip6.dst == ff02::/16 && icmp6.type == {131, 135, 143}", false, false},
		{fromPort + "nd.target == {link-local} && nd.tll == {{mac}, " + zeroMAC + "}", false, false},
		{toMAC + "ip6.dst == {{link-local}, ff00::/8}", false, false},
	}
	ipv4AddressRules = []securityRule{
		{fromMAC + "ip4.src == {ip}", false, true},
		{toMAC + "ip4.dst == {ip}", false, true},
		{fromMAC + "arp.sha == {mac} && arp.spa == {ip}", false, false},
	}
	ipv6AddressRules = []securityRule{
		{fromMAC + "ip6.src == {ip}", false, true},
		{toMAC + "ip6.dst == {ip}", false, true},
		{fromPort + "nd.target == {ip} && nd.tll == {{mac}, " + zeroMAC + "}", false, false},
	}
)

func linkLocal(mac net.HardwareAddr) netip.Addr {
	return netip.AddrFrom16([16]byte{0: 0xfe, 0x80, 8: mac[0] ^ 2, mac[1], mac[2], 0xff, 0xfe, mac[3], mac[4], mac[5]})
}

// A securedPort is a port with the flows that its security may be among.
type securedPort struct {
	port               *topology.Port
	allowing, refusing []securityFlow
}

type securityFlow struct {
	*openflow.Flow
	match    openflow.Pattern
	expected bool
}

// compareSecurity reports whether it understood the port's entries.
func (a *auditor) compareSecurity(p *topology.Port) (understood bool) {
	if !a.sb.securesPorts || p.Type != topology.VIF {
		return true
	}
	if slices.ContainsFunc(p.Security, func(e portaddr.Entry) bool { return !e.HasMAC || e.HasOtherWords }) {
		return false
	}
	secured := a.secured(p)
	if len(p.Security) == 0 {
		for _, f := range secured.refusing {
			a.reportStaleSecurity(p, f, "refuses", staleDrop)
		}
		return true
	}
	a.requireSecurity(secured, portRules)
	for _, entry := range p.Security {
		mac := portaddr.HardwareAddr(entry.MAC)
		values := []string{"{mac}", mac.String(), "{link-local}", linkLocal(mac).String()}
		a.requireSecurity(secured, rulesOf(entry), values...)
		for _, prefix := range entry.IPs {
			rules := ipv6AddressRules
			if prefix.Addr().Is4() {
				rules = ipv4AddressRules
			}
			a.requireSecurity(secured, rules, slices.Concat(values, []string{"{ip}", topology.Allowed(prefix).String()})...)
		}
	}
	for _, f := range secured.allowing {
		if !f.expected && f.match.Fixes(ethernetSource) && len(f.match.Without(sourceFields)) == 0 {
			a.reportStaleSecurity(p, f, "allows", effect{"it can send from an address that is no longer its own", failsOpen})
		}
	}
	return true
}

// sourceFields are all that the flow which admits one of a port's addresses matches.
var sourceFields = openflow.Fields("metadata", "reg14", "eth_src", "eth_type", "ip_src", "ipv6_src")

func rulesOf(entry portaddr.Entry) []securityRule {
	rules := slices.Concat(entryRules, anyAddressRules)
	if len(entry.IPs) == 0 {
		rules = slices.Concat(entryRules, noAddressRules)
	}
	if slices.ContainsFunc(entry.IPs, func(ip netip.Prefix) bool { return ip.Addr().Is4() }) {
		rules = append(rules, ipv4Rules...)
	}
	if slices.ContainsFunc(entry.IPs, func(ip netip.Prefix) bool { return ip.Addr().Is6() }) {
		return append(rules, ipv6Rules...)
	}
	return append(rules, noIPv6Rules...)
}

func (a *auditor) secured(p *topology.Port) *securedPort {
	s := &securedPort{port: p}
	for _, f := range a.flowsOf(p) {
		switch next, continues := nextTable(f); {
		case int(f.Table) < a.sb.stages.Egress.First:
		case sets(f, ovnflow.Flags, refusedFlag):
			s.refusing = append(s.refusing, securityFlow{Flow: f, match: withoutReleaseDetails(f.Match.Pattern())})
		case sets(f, ovnflow.Flags, 0), continues && next > f.Table:
			s.allowing = append(s.allowing, securityFlow{Flow: f, match: withoutReleaseDetails(f.Match.Pattern())})
		}
	}
	return s
}

var (
	incidentalFields = openflow.Fields("nw_ttl", "icmp_code")
	linkLayerOptions = openflow.Fields("nd_sll", "nd_tll")
)

// withoutReleaseDetails leaves out what releases differ in: 23.03 has a wrong TTL, and they
// disagree on whether neighbour discovery must come from the port's MAC.
func withoutReleaseDetails(p openflow.Pattern) openflow.Pattern {
	if p.Fixes(linkLayerOptions) {
		p = p.Without(ethernetSource)
	}
	return p.Without(incidentalFields)
}

func (a *auditor) requireSecurity(p *securedPort, rules []securityRule, values ...string) {
	fill := strings.NewReplacer(values...)
	for _, rule := range rules {
		kind := portFlow{securityStage, rule.match, effect{"that traffic is dropped", failsClosed}, rule.essential}
		have, problem := p.allowing, "lacks the flow of port security that allows"
		if rule.refuses {
			kind.effect = effect{"traffic with other addresses can pass", failsOpen}
			have, problem = p.refusing, "lacks the flow of port security that refuses"
		}
		complete, table := true, uint8(lastTable)
		for _, want := range p.patterns(fill.Replace(rule.match)) {
			plain := withoutReleaseDetails(want)
			if i := slices.IndexFunc(have, func(f securityFlow) bool { return f.match.Equal(plain) }); i >= 0 {
				table, have[i].expected = have[i].Table, true
			} else {
				complete = false
				a.lacking = append(a.lacking, lackingFlow{p.port, kind, problem, matchText(p.port.Datapath, want)})
			}
		}
		if complete {
			a.seenOnPorts[kind] = table
		}
	}
}

// patterns returns the match of each flow that a rule stands for.
func (p *securedPort) patterns(rule string) (patterns []openflow.Pattern) {
	expression, err := match.Parse(rule)
	if err != nil {
		return nil
	}
	terms, _ := match.NewExpander(nil).Expand(expression, p) // it names no set, and is small
	for _, term := range terms {
		base := term.Base.And(exactly(openflow.Metadata, p.port.Datapath.Key))
		if len(term.Clauses) == 0 {
			patterns = append(patterns, base)
			continue
		}
		for _, m := range term.Clauses[0].Members {
			patterns = append(patterns, base.And(m.Pattern))
		}
	}
	return patterns
}

// A securedPort is the scope of its own rules, in which any name means it.

func (p *securedPort) Port(string, string, bool) (uint32, match.Presence) {
	return uint32(p.port.Key), match.Present
}
func (p *securedPort) PortGroup(string) ([]string, bool) { return nil, false }
func (p *securedPort) Resident(string) match.Presence    { return match.Absent }
