package ovn

import (
	"cmp"
	"fmt"
	"net/netip"
	"regexp"
	"strconv"
	"strings"

	"github.com/ovnverify/ovnverify/internal/endpoint"
	"github.com/ovnverify/ovnverify/ovnsb"
)

// A LogicalFlow is a logical flow, as far as it must be understood to say whether
// northd or ovn-controller is the first to be wrong.
type LogicalFlow struct {
	*ovnsb.LogicalFlow
	logicalMatch
	// Handling is empty if the flow balances.
	Handling  Handling
	Backends  []netip.AddrPort
	Fields    []string
	SNAT      uint32 // the flag that it sets, as a mark
	MarksSNAT bool
	// Distributed leaves it to each chassis to keep its own backends, and
	// Stateless rewrites the destination without conntrack.
	Distributed, Stateless bool
	// Unknown is a word of its actions that no release that we know has there.
	Unknown string
}

// Balances reports whether l chooses a backend.
func (l *LogicalFlow) Balances() bool { return l.Handling == "" }

func (l *LogicalFlow) String() string {
	return fmt.Sprintf("uuid=0x%08x, %s, priority=%d, match=(%s), action=(%s)",
		l.Cookie, l.Stage, l.Priority, l.Match, l.Actions)
}

type logicalMatch struct {
	addr, backend    netip.Addr
	port             uint16
	protocol         uint8
	isNew, Returning bool
	Resident         string // the gateway port that must be bound here, if any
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
			m.Returning = true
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
			m.protocol = ProtocolNumber(field)
		case "tcp.dst", "udp.dst", "sctp.dst":
			m.protocol, m.port = ProtocolNumber(strings.TrimSuffix(field, ".dst")), uint16(number)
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
				m.Resident = strings.TrimSuffix(port, `")`)
			} else {
				m.narrower = true
			}
		}
	}
	return m
}

// Fits reports whether m's protocol and port, if it has them, are a VIP's.
func (m logicalMatch) Fits(key VIPKey) bool {
	return cmp.Or(m.protocol, key.Protocol) == key.Protocol && cmp.Or(m.port, key.Addr.Port()) == key.Addr.Port()
}

var (
	// knownAction is what any release puts in the flow of a VIP, up to its arguments.
	knownAction = regexp.MustCompile(`^(x*reg\d+(\[[\d.]+\])?|flags\.(force|skip)_snat_for_lb|` +
		`(ip[46]|tcp|udp|sctp)\.dst|ct_lb(_mark(_local)?)?|reject|drop|next|sample|trigger_event)$`)
	rewrite    = regexp.MustCompile(`^ip[46]\.dst = ([\da-f.:]+); (?:\w+\.dst = (\d+); )?next;$`)
	portPrefix = regexp.MustCompile(`"(?:[^"\\]|\\.)*":`)
)

// parseActions reports false for a list of backends that ovn-controller cannot parse either.
func (l *LogicalFlow) parseActions(text string) bool {
	if l.isNew {
		l.Unknown = unknownAction(text)
	}
	_, call, balances := strings.Cut(text, "(backends=")
	switch {
	case balances:
		l.Distributed = strings.Contains(text, "_local(backends=")
		if strings.Contains(text, "flags.skip_snat_for_lb = 1") {
			l.SNAT = MarkSkipSNAT
		} else if strings.Contains(text, "flags.force_snat_for_lb = 1") {
			l.SNAT = MarkForceSNAT
		}
		return l.parseCall(call) || l.Unknown != ""
	case strings.HasPrefix(text, "trigger_event"):
		l.Handling = RaisesEvent
	case strings.Contains(text, "reject {"):
		l.Handling = Rejects
	case strings.HasSuffix(text, "drop;"), strings.HasPrefix(text, "sample("):
		l.Handling = Drops
	default:
		if found := rewrite.FindStringSubmatch(text); found != nil {
			l.Backends, l.Stateless = []netip.AddrPort{endpoint.Parse("[" + found[1] + "]:" + found[2])}, true
		} else {
			l.Handling = PassesOn
		}
	}
	return true
}

// parseCall reads what follows "ct_lb(backends=".
func (l *LogicalFlow) parseCall(call string) bool {
	if l.Distributed {
		call = portPrefix.ReplaceAllString(call, "")
	}
	call, _, _ = strings.Cut(call, ")")
	list, options, _ := strings.Cut(call, ";")
	for option := range strings.SplitSeq(options, ";") {
		switch name, value, _ := strings.Cut(strings.TrimSpace(option), "="); name {
		case "":
		case "hash_fields":
			l.Fields = strings.Split(strings.Trim(value, `"`), ",")
		case "skip_snat", "force_snat":
			l.MarksSNAT = true
		default:
			l.Unknown = cmp.Or(l.Unknown, name)
		}
	}
	list = strings.TrimSuffix(strings.TrimSpace(list), ",")
	if list == "" {
		l.Handling = PassesOn
		return true
	}
	for item := range strings.SplitSeq(list, ",") {
		backend := endpoint.Parse(strings.TrimSpace(item))
		if !backend.IsValid() {
			return false
		}
		l.Backends = append(l.Backends, backend)
	}
	l.Backends = endpoint.Sorted(l.Backends)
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
