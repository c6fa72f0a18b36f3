package diff

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/plaintext"
)

const bucketWeight = 100

// backendsOf appends a group's backends to room, in order.
func backendsOf(room []netip.AddrPort, g *openflow.Group) []netip.AddrPort {
	for _, b := range g.Buckets {
		if ct, ok := b.DNAT(); ok {
			room = append(room, ct.To)
		}
	}
	slices.SortFunc(room, netip.AddrPort.Compare)
	return room
}

func (j *judge) compareGroup(q question, w *openflow.Walk, g *openflow.Group) result {
	r := j.compareBackends(q.want, g)
	if r.kind == "" {
		r = j.compareSettings(q, w, g)
	}
	r.uncertain = r.failed() && g.MaybeCut
	return r
}

func (j *judge) compareBackends(want []netip.AddrPort, g *openflow.Group) result {
	j.backends = backendsOf(j.backends[:0], g)
	others := len(g.Buckets) - len(j.backends)
	if others == 0 && len(want) > 0 && slices.Equal(j.backends, want) {
		return result{}
	}
	for _, b := range g.Buckets {
		if _, ok := b.DNAT(); !ok && slices.ContainsFunc(b.Actions, mayTranslate) {
			return found(Unverified, nil, "a bucket of its group has %.120s, which ovnverify does not interpret", b.Actions)
		}
	}
	if len(want) == 0 {
		return found(BackendsDiffer, nil, "it has no usable backends, but is still balanced")
	}
	return found(BackendsDiffer, nil, "its group %s", difference(want, j.backends, others))
}

// difference words what have lacks of want and has beyond it.
func difference(want, have []netip.AddrPort, others int) string {
	var parts []string
	if missing := without(want, have); len(missing) > 0 {
		parts = append(parts, "lacks "+plaintext.List(endpoints(missing), 3))
	}
	if extra := without(have, want); len(extra) > 0 {
		parts = append(parts, "wrongly has "+plaintext.List(endpoints(extra), 3))
	}
	if others > 0 {
		parts = append(parts, "has "+plaintext.Count(others, "bucket")+" without a backend")
	}
	return strings.Join(parts, " and ")
}

// mayTranslate reports whether a bucket with this action could be right after all.
func mayTranslate(action openflow.Action) bool {
	switch action := action.(type) {
	case openflow.Opaque, openflow.ToGroup, openflow.Clone:
		return true
	case *openflow.CT:
		return action.NAT == openflow.DestinationNAT
	}
	return false
}

// compareSettings checks all of a group but its backends.
func (j *judge) compareSettings(q question, w *openflow.Walk, g *openflow.Group) result {
	differs := func(format string, args ...any) result { return found(GroupDiffers, nil, format, args...) }
	if g.Type != "select" {
		return differs("its group has the type %s, not select", g.Type)
	}
	snat := snatMark(q.site, q.entry)
	unmarked := 0
	for _, b := range g.Buckets {
		ct, _ := b.DNAT()
		if b.Weight != bucketWeight {
			return differs("the bucket of %s has the weight %d, not %d", endpoint(ct.To), b.Weight, bucketWeight)
		}
		if problem := bucketProblem(q.site, ct); problem != "" {
			return differs("%s", problem)
		}
		switch marks := marksOf(ct); marks {
		case markNatted | snat:
		case markNatted:
			unmarked++
		default:
			return differs("its group sets the conntrack marks %#x, not %#x", marks, markNatted|snat)
		}
	}
	if flags := snatFlags(&w.Packet); q.Router && flags != snat {
		return differs("its flow %s, but should %s", snatText[flags][0], snatText[snat][1])
	}
	if unmarked > 0 {
		// The SNAT marks need 23.03 on every chassis; the logical flow tells.
		flows, known := j.logicalFlows(q.site, q.key)
		if !known {
			return needsLogicalFlow("SNAT marks")
		}
		if unmarked < len(g.Buckets) || !slices.ContainsFunc(flows, func(l *logical) bool { return !l.marksSNAT }) {
			return differs("its group sets the conntrack marks %#x, not %#x", markNatted, markNatted|snat)
		}
	}
	return compareMethod(q, g)
}

func bucketProblem(s *site, ct *openflow.CT) string {
	switch {
	case !ct.Commit:
		return "its group does not commit connections"
	case !ct.Zone.SameBits(s.zone):
		return fmt.Sprintf("its group uses the conntrack zone %s, not %s", ct.ZoneText(), s.zone)
	case ct.Table == openflow.NoTable:
		return fmt.Sprintf("its group does not continue in table %d", s.balancer+1)
	case ct.Table != s.balancer+1:
		return fmt.Sprintf("its group continues in table %d, not %d", ct.Table, s.balancer+1)
	}
	return ""
}

func compareMethod(q question, g *openflow.Group) result {
	method, fields := "dp_hash", hashFields(q.lb.SelectionFields, q.entry.protocol())
	if fields != nil {
		method = "hash"
	}
	switch {
	case g.MethodUnknown && fields != nil:
		return found(Unverified, nil, "its backends are right, but the dump's OpenFlow version leaves out hash fields; dump groups with -O OpenFlow15")
	case g.MethodUnknown:
		return result{note: "the group dump's OpenFlow version leaves out selection methods and hash fields, so they were not compared"}
	case g.Method != method || len(g.Fields)+len(fields) > 0 && !slices.Equal(slices.Sorted(slices.Values(g.Fields)), fields):
		return found(GroupDiffers, nil, "its group selects by %s, not %s", methodText(g.Method, g.Fields), methodText(method, fields))
	}
	return result{}
}

func methodText(method string, fields []string) string {
	switch {
	case method == "":
		return "the default method"
	case len(fields) > 0:
		return method + "(" + strings.Join(fields, ",") + ")"
	}
	return method
}

// marksOf takes ct_label for ct_mark, as OVN does while any chassis is old.
func marksOf(ct *openflow.CT) (marks uint32) {
	for _, action := range ct.Exec {
		if set, ok := action.(*openflow.SetField); ok && (set.Field == openflow.CTMark || set.Field == openflow.CTLabel) {
			marks |= uint32(set.Value.Lo)
		}
	}
	return marks & (markNatted | markSkipSNAT | markForceSNAT)
}

// snatFlags returns the flags that a router's flow set in reg10, as marks.
func snatFlags(p *openflow.Packet) (marks uint32) {
	const forceBit, skipBit = 3, 9
	flags, _ := p.Get(openflow.Regs[10].All())
	return uint32(flags.Lo>>forceBit&1*markForceSNAT | flags.Lo>>skipBit&1*markSkipSNAT)
}

var snatText = map[uint32][2]string{
	0:                            {"neither forces nor skips SNAT", "do neither"},
	markSkipSNAT:                 {"skips SNAT", "skip it"},
	markForceSNAT:                {"forces SNAT", "force it"},
	markSkipSNAT | markForceSNAT: {"both forces and skips SNAT"},
}
