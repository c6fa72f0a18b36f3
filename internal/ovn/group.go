package ovn

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/ovn/ovnflow"
)

// Bits of ct_mark.
const (
	MarkNatted    = 0x2
	MarkSkipSNAT  = 0x4
	MarkForceSNAT = 0x8
)

// BackendsOf appends a group's backends to room, in order.
func BackendsOf(room []netip.AddrPort, g *openflow.Group) []netip.AddrPort {
	for _, b := range g.Buckets {
		if ct, ok := b.DNAT(); ok {
			room = append(room, ct.To)
		}
	}
	slices.SortFunc(room, netip.AddrPort.Compare)
	return room
}

// markFields has ct_label too, which OVN uses instead of ct_mark while any chassis is old.
var markFields = []*openflow.Field{openflow.CTMark, openflow.CTLabel}

// MarksOf returns the marks that ct commits.
func MarksOf(ct *openflow.CT) (marks uint32) {
	for _, action := range ct.Exec {
		if set, ok := action.(*openflow.SetField); ok && slices.Contains(markFields, set.Field) {
			marks |= uint32(set.Value.Lo)
		}
	}
	return marks & (MarkNatted | MarkSkipSNAT | MarkForceSNAT)
}

// SNATFlags returns the flags that a router's flow set in reg10, as marks.
func SNATFlags(p *openflow.Packet) (marks uint32) {
	const forceBit, skipBit = 3, 9
	flags := p.Uint(ovnflow.Flags)
	return uint32(flags>>forceBit&1*MarkForceSNAT | flags>>skipBit&1*MarkSkipSNAT)
}

// HashFields spells selection fields as a group does, in order.
func HashFields(fields []string, protocol string) []string {
	if len(fields) == 0 {
		return nil
	}
	spelled := make([]string, len(fields))
	for i, field := range fields {
		spelled[i] = strings.Replace(field, "tp_", protocol+"_", 1)
	}
	slices.Sort(spelled)
	return spelled
}

// MethodText describes a selection method.
func MethodText(method string, fields []string) string {
	switch {
	case method == "":
		return "the default method"
	case len(fields) > 0:
		return method + "(" + strings.Join(fields, ",") + ")"
	}
	return method
}
