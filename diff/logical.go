package diff

import (
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/ovnverify/ovnverify/internal/ovn/template"
	"github.com/ovnverify/ovnverify/internal/ovsdb/tables"
	"github.com/ovnverify/ovnverify/ovnsb"
)

// A logical is a VIP's logical flow, as far as it must be understood to say
// whether northd or ovn-controller is the first to be wrong.
type logical struct {
	*ovnsb.LogicalFlow
	// handling is empty if the flow balances.
	handling  Handling
	backends  []netip.AddrPort
	fields    []string
	snat      uint32 // the flag that it sets, as a mark
	marksSNAT bool
	resident  string // the gateway port that must be bound here, if any
}

func (l *logical) String() string {
	return fmt.Sprintf("uuid=0x%08x, %s, priority=%d, match=(%s), action=(%s)", l.Cookie, l.Stage, l.Priority, l.Match, l.Actions)
}

// agrees reports whether l is a permitted outcome for e.
func (l *logical) agrees(s *site, e *entry) bool {
	if l.handling != "" {
		return len(e.usable) == 0
	}
	return (slices.Equal(l.backends, e.usable) || slices.Equal(l.backends, e.withUnmonitored())) &&
		slices.Equal(hashFields(l.fields, e.protocol()), hashFields(e.lb.SelectionFields, e.protocol())) && l.snat == snatMark(s, e)
}

type logicalIndex struct {
	deciding map[vipKey][]*logical
	// tracking has the routers' conntrack flows, by VIP address.
	tracking map[netip.Addr][]*logical
	// affinity has the flows for returning clients, by backend address.
	affinity map[netip.Addr][]*logical
}

func (c *comparison) logicalIndex() *logicalIndex {
	c.logicalOnce.Do(func() {
		c.logical = logicalIndex{map[vipKey][]*logical{}, map[netip.Addr][]*logical{}, map[netip.Addr][]*logical{}}
		// northd's copy of the variables is what ovn-controller expands.
		variables := c.in.Placement.Variables[c.in.Chassis]
		for i := range c.in.Placement.Flows {
			c.logical.add(&c.in.Placement.Flows[i], variables)
		}
	})
	return &c.logical
}

// logicalFlows returns the flows that decide a VIP on a site, and whether
// finding none would mean that there is none.
func (c *comparison) logicalFlows(s *site, key vipKey) (flows []*logical, known bool) {
	all := c.logicalIndex().deciding[key]
	flows = onSite(s, all)
	return flows, c.in.Placement.AllFlows || len(flows) > 0
}

// onSite keeps the flows that apply to s on this chassis, highest priority first.
func onSite(s *site, all []*logical) (flows []*logical) {
	for _, l := range all {
		if _, ok := slices.BinarySearch(l.Datapaths, s.Key); ok && (l.resident == "" || slices.Contains(s.active, l.resident)) {
			flows = append(flows, l)
		}
	}
	slices.SortStableFunc(flows, func(a, b *logical) int { return b.Priority - a.Priority })
	return flows
}

func (ix *logicalIndex) add(flow *ovnsb.LogicalFlow, variables map[string]string) {
	match, undefined := template.Substitute(flow.Match, variables)
	actions, undefinedInActions := template.Substitute(flow.Actions, variables)
	if undefined != "" || undefinedInActions != "" {
		return
	}
	m := parseLogicalMatch(match)
	l := &logical{LogicalFlow: flow, resident: m.resident}
	switch {
	case m.returning:
		ix.affinity[m.backend] = append(ix.affinity[m.backend], l)
	case !m.addr.IsValid():
	case flow.Stage == tables.RouterDefrag:
		ix.tracking[m.addr] = append(ix.tracking[m.addr], l)
	case m.isNew && l.parseActions(actions), strings.HasPrefix(actions, "trigger_event") && l.parseActions(actions):
		key := newKey(netip.AddrPortFrom(m.addr, m.port), m.protocol)
		ix.deciding[key] = append(ix.deciding[key], l)
	}
}

type logicalMatch struct {
	addr, backend    netip.Addr
	port             uint16
	protocol         uint8
	isNew, returning bool
	resident         string
}

// parseLogicalMatch reads the conjunctions that northd writes for VIPs.
func parseLogicalMatch(text string) (m logicalMatch) {
	for term := range strings.SplitSeq(text, " && ") {
		field, value, _ := strings.Cut(term, " == ")
		addr, _ := netip.ParseAddr(value)
		number, _ := strconv.ParseUint(value, 10, 16)
		switch field {
		case "ct.new":
			m.isNew = true
		case "reg9[6]":
			m.returning = true
		case "ip4.dst", "ip6.dst", "reg0":
			m.addr = addr
		case "xxreg0":
			m.backend = addr
			if !m.addr.IsValid() {
				m.addr = addr
			}
		case "reg4", "xxreg1":
			m.backend = addr
		case "tcp", "udp", "sctp":
			m.protocol = protocolNumber(field)
		case "tcp.dst", "udp.dst", "sctp.dst":
			m.protocol, m.port = protocolNumber(strings.TrimSuffix(field, ".dst")), uint16(number)
		case "reg1[16..23]":
			m.protocol = uint8(number)
		case "reg9[16..31]", "reg1[0..15]":
			m.port = uint16(number)
		default:
			if port, ok := strings.CutPrefix(term, `is_chassis_resident("`); ok {
				m.resident = strings.TrimSuffix(port, `")`)
			}
		}
	}
	return m
}

// parseActions reports false for a flow that is no load balancer's, or that
// ovn-controller cannot parse either.
func (l *logical) parseActions(text string) bool {
	_, call, balances := strings.Cut(text, "(backends=")
	switch {
	case strings.HasPrefix(text, "trigger_event"):
		l.handling = RaisesEvent
	case strings.Contains(text, "reject {"):
		l.handling = Rejects
	case strings.HasSuffix(text, "drop;"), strings.Contains(text, "sample(") && !balances:
		l.handling = Drops
	case !balances:
		return false
	}
	if l.handling != "" {
		return true
	}

	list, options, _ := strings.Cut(strings.TrimSuffix(call, ");"), ";")
	if list = strings.TrimSuffix(strings.TrimSpace(list), ","); list == "" {
		l.handling = PassesOn
		return true
	}
	for item := range strings.SplitSeq(list, ",") {
		backend := parseEndpoint(strings.TrimSpace(item))
		if !backend.IsValid() {
			return false
		}
		l.backends = append(l.backends, backend)
	}
	l.backends = sorted(l.backends)
	if _, fields, ok := strings.Cut(options, `hash_fields="`); ok {
		fields, _, _ = strings.Cut(fields, `"`)
		l.fields = strings.Split(fields, ",")
	}
	l.marksSNAT = strings.Contains(options, "_snat")
	if strings.Contains(text, "flags.skip_snat_for_lb = 1") {
		l.snat = markSkipSNAT
	} else if strings.Contains(text, "flags.force_snat_for_lb = 1") {
		l.snat = markForceSNAT
	}
	return true
}
