package diff

import (
	"cmp"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/ovnverify/ovnverify/internal/ovn/template"
	"github.com/ovnverify/ovnverify/internal/ovsdb/tables"
	"github.com/ovnverify/ovnverify/ovnsb"
)

// A logical is a logical flow, as far as it must be understood to say whether
// northd or ovn-controller is the first to be wrong.
type logical struct {
	*ovnsb.LogicalFlow
	logicalMatch
	// handling is empty if the flow balances.
	handling  Handling
	backends  []netip.AddrPort
	fields    []string
	snat      uint32 // the flag that it sets, as a mark
	marksSNAT bool
	// distributed leaves it to each chassis to keep its own backends, and
	// stateless rewrites the destination without conntrack.
	distributed, stateless bool
	// unknown is a word of its actions that no release that we know has there.
	unknown string
}

func (l *logical) String() string {
	return fmt.Sprintf("uuid=0x%08x, %s, priority=%d, match=(%s), action=(%s)", l.Cookie, l.Stage, l.Priority, l.Match, l.Actions)
}

// agrees reports whether l is a permitted outcome for e.
func (l *logical) agrees(s *site, e *entry) bool {
	switch {
	case l.handling != "":
		return len(e.listed) == 0
	case l.stateless:
		return e.lb.StatelessNAT && slices.Equal(l.backends, sorted(e.Backends))
	}
	return (slices.Equal(l.backends, e.listed) || slices.Equal(l.backends, e.withUnmonitored())) && l.distributed == e.distributed &&
		slices.Equal(hashFields(l.fields, e.protocol()), hashFields(e.lb.SelectionFields, e.protocol())) && l.snat == snatMark(s, e)
}

type logicalIndex struct {
	deciding map[vipKey][]*logical
	// naming has the other flows that match little but one destination.
	naming map[netip.Addr][]*logical
	// affinity has the flows for returning clients, by backend address.
	affinity map[netip.Addr][]*logical
	// general has the flows that take all of a switch's packets to conntrack or
	// to the hairpin check, by stage.
	general  map[string][]*logical
	byCookie map[uint32][]*logical
	// unknown has the deciding flows by the word that we do not know.
	unknown map[string][]*logical
	hints   map[string]bool
	// beyondVIPStages is set if the flows are not those of a version 1 capture.
	beyondVIPStages bool
}

func (c *comparison) logicalIndex() *logicalIndex {
	c.logicalOnce.Do(func() {
		c.logical = logicalIndex{
			deciding: map[vipKey][]*logical{}, naming: map[netip.Addr][]*logical{}, affinity: map[netip.Addr][]*logical{},
			general: map[string][]*logical{}, byCookie: map[uint32][]*logical{}, unknown: map[string][]*logical{}, hints: map[string]bool{},
		}
		// northd's copy of the variables is what ovn-controller expands.
		variables := c.in.Placement.Variables[c.in.Chassis]
		for i := range c.in.Placement.Flows {
			c.logical.add(&c.in.Placement.Flows[i], variables)
		}
	})
	return &c.logical
}

// hasWholeStage reports whether a logical flow that the evidence lacks in a stage does not exist.
func (c *comparison) hasWholeStage(stage string) bool {
	return c.in.Placement.AllFlows && !slices.Contains(tables.BulkStages, stage) &&
		(slices.Contains(tables.VIPStages, stage) || c.logicalIndex().beyondVIPStages)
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
	ix.hints[flow.Hint] = true
	ix.beyondVIPStages = ix.beyondVIPStages || flow.Match != "1" && !slices.Contains(tables.VIPStages, flow.Stage)
	match, undefined := template.Substitute(flow.Match, variables)
	actions, undefinedInActions := template.Substitute(flow.Actions, variables)
	if undefined != "" || undefinedInActions != "" {
		return
	}
	l := &logical{LogicalFlow: flow, logicalMatch: parseLogicalMatch(match)}
	if !l.parseActions(actions) {
		return
	}
	ix.byCookie[flow.Cookie] = append(ix.byCookie[flow.Cookie], l)
	inBalancer := flow.Stage == tables.SwitchBalancer || flow.Stage == tables.RouterBalancer
	key := newKey(netip.AddrPortFrom(l.addr, l.port), l.protocol)
	switch {
	case l.returning && inBalancer:
		ix.affinity[l.backend] = append(ix.affinity[l.backend], l)
	case !l.addr.IsValid():
		if match == "ip" || match == "ip && ct.trk" {
			ix.general[flow.Stage] = append(ix.general[flow.Stage], l)
		}
	case l.stateless && inBalancer:
		ix.addRewrite(key, l)
	case l.isNew && inBalancer, l.handling == RaisesEvent:
		ix.deciding[key] = append(ix.deciding[key], l)
		if l.unknown != "" {
			ix.unknown[l.unknown] = append(ix.unknown[l.unknown], l)
		}
	case !l.narrower:
		ix.naming[l.addr] = append(ix.naming[l.addr], l)
	}
}

// addRewrite joins the flows of stateless NAT, one for each backend, into one.
func (ix *logicalIndex) addRewrite(key vipKey, l *logical) {
	for _, joined := range ix.deciding[key] {
		if joined.stateless && joined.resident == l.resident && slices.Equal(joined.Datapaths, l.Datapaths) {
			at, _ := slices.BinarySearchFunc(joined.backends, l.backends[0], netip.AddrPort.Compare)
			joined.backends = slices.Insert(joined.backends, at, l.backends[0])
			return
		}
	}
	joined := *l
	joined.backends = slices.Clone(l.backends)
	ix.deciding[key] = append(ix.deciding[key], &joined)
}

type logicalMatch struct {
	addr, backend    netip.Addr
	port             uint16
	protocol         uint8
	isNew, returning bool
	resident         string // the gateway port that must be bound here, if any
	// narrower is set if it has terms besides these.
	narrower bool
}

// parseLogicalMatch reads the conjunctions that northd writes for VIPs.
func parseLogicalMatch(text string) (m logicalMatch) {
	for term := range strings.SplitSeq(text, " && ") {
		field, value, _ := strings.Cut(term, " == ")
		addr, _ := netip.ParseAddr(value)
		number, _ := strconv.ParseUint(value, 10, 16)
		switch field {
		case "ip", "ip4", "ip6", "!ct.rel":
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
		case "reg9[16..31]":
			m.port = uint16(number)
		case "reg1[0..15]":
			if m.isNew { // for stateless NAT, it numbers the backends instead
				m.port = uint16(number)
			}
		default:
			if port, ok := strings.CutPrefix(term, `is_chassis_resident("`); ok {
				m.resident = strings.TrimSuffix(port, `")`)
			} else {
				m.narrower = true
			}
		}
	}
	return m
}

var (
	// knownAction is what any release puts in the flow of a VIP, up to its arguments.
	knownAction = regexp.MustCompile(`^(x*reg\d+(\[[\d.]+\])?|flags\.(force|skip)_snat_for_lb|(ip[46]|tcp|udp|sctp)\.dst|` +
		`ct_lb(_mark(_local)?)?|reject|drop|next|sample|trigger_event)$`)
	rewrite    = regexp.MustCompile(`^ip[46]\.dst = ([\da-f.:]+); (?:\w+\.dst = (\d+); )?next;$`)
	portPrefix = regexp.MustCompile(`"(?:[^"\\]|\\.)*":`)
)

// parseActions reports false for a list of backends that ovn-controller cannot parse either.
func (l *logical) parseActions(text string) bool {
	if l.isNew {
		l.unknown = unknownAction(text)
	}
	_, call, balances := strings.Cut(text, "(backends=")
	switch {
	case balances:
		l.distributed = strings.Contains(text, "_local(backends=")
		if strings.Contains(text, "flags.skip_snat_for_lb = 1") {
			l.snat = markSkipSNAT
		} else if strings.Contains(text, "flags.force_snat_for_lb = 1") {
			l.snat = markForceSNAT
		}
		return l.parseCall(call) || l.unknown != ""
	case strings.HasPrefix(text, "trigger_event"):
		l.handling = RaisesEvent
	case strings.Contains(text, "reject {"):
		l.handling = Rejects
	case strings.HasSuffix(text, "drop;"), strings.HasPrefix(text, "sample("):
		l.handling = Drops
	default:
		if found := rewrite.FindStringSubmatch(text); found != nil {
			l.backends, l.stateless = []netip.AddrPort{parseEndpoint("[" + found[1] + "]:" + found[2])}, true
		} else {
			l.handling = PassesOn
		}
	}
	return true
}

// parseCall reads what follows "ct_lb(backends=".
func (l *logical) parseCall(call string) bool {
	if l.distributed {
		call = portPrefix.ReplaceAllString(call, "")
	}
	call, _, _ = strings.Cut(call, ")")
	list, options, _ := strings.Cut(call, ";")
	for option := range strings.SplitSeq(options, ";") {
		switch name, value, _ := strings.Cut(strings.TrimSpace(option), "="); name {
		case "":
		case "hash_fields":
			l.fields = strings.Split(strings.Trim(value, `"`), ",")
		case "skip_snat", "force_snat":
			l.marksSNAT = true
		default:
			l.unknown = cmp.Or(l.unknown, name)
		}
	}
	list = strings.TrimSuffix(strings.TrimSpace(list), ",")
	if list == "" {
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
	return true
}

// unknownAction returns the first action in text that no VIP's flow is known to have.
func unknownAction(text string) string {
	depth, start := 0, 0
	for i, c := range text {
		switch {
		case c == '(' || c == '{':
			depth++
		case c == ')' || c == '}':
			depth--
		case c == ';' && depth == 0:
			name := strings.TrimSpace(text[start:i])
			if end := strings.IndexAny(name, " ({="); end >= 0 {
				name = name[:end]
			}
			if !knownAction.MatchString(name) {
				return name
			}
			start = i + 1
		}
	}
	return ""
}
