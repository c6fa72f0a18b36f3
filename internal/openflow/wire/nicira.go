package wire

import (
	"bytes"
	"fmt"
	"net/netip"

	"github.com/ovnverify/ovnverify/internal/openflow"
)

const vendorNicira = 0x2320

// Subtypes of Open vSwitch's own actions.
const (
	nxPopQueue       = 5
	nxNote           = 8
	nxBundle         = 12
	nxBundleLoad     = 13
	nxResubmitTable  = 14
	nxOutputReg      = 15
	nxLearn          = 16
	nxController     = 20
	nxDecTTLIDs      = 21
	nxPush           = 27
	nxPop            = 28
	nxSample         = 29
	nxConjunction    = 34
	nxCT             = 35
	nxNAT            = 36
	nxController2    = 37
	nxSample2        = 38
	nxSample3        = 41
	nxClone          = 42
	nxCTClear        = 43
	nxLearn2         = 45
	nxCheckPktLarger = 49
	nxSample4        = 51
)

func (d *decoder) niciraAction(c *cursor, depth int) (openflow.Action, error) {
	switch subtype := c.u16(); subtype {
	case nxCT:
		return d.conntrack(c, depth)
	case nxLearn:
		return d.learn(c), nil
	case nxClone:
		c.take(6)
		list, err := d.actions(c.rest(), depth+1)
		return openflow.Clone(list), err
	default:
		return flatNiciraAction(subtype, c), nil
	}
}

func flatNiciraAction(subtype uint16, c *cursor) openflow.Action {
	switch subtype {
	case nxResubmitTable:
		if port, table := c.u16(), c.u8(); port == openflow.PortIn && table != openflow.NoTable {
			return openflow.Resubmit(table)
		}
	case nxPush, nxPop:
		offset, field := int(c.u16()), c.fieldHeader()
		if r, ok := openflow.NewRange(field, offset, int(c.u16())); ok && subtype == nxPush {
			return openflow.Push(r)
		} else if ok {
			return openflow.Pop(r)
		}
	case nxConjunction:
		return openflow.Conjunction{Clause: c.u8() + 1, Clauses: c.u8(), ID: c.u32()}
	case nxController:
		return &openflow.Controller{MaxLength: c.u16(), ID: c.u16(), Reason: reasonNames[c.u8()]}
	case nxController2:
		return controller(c)
	case nxCTClear:
		return openflow.CTClear{}
	default:
		return textAction(subtype, c)
	}
	return nil
}

func (d *decoder) conntrack(c *cursor, depth int) (openflow.Action, error) {
	const commit, force = 1, 2
	flags, zoneHeader := c.u16(), c.u32()
	zone, table := c.u16(), c.u8()
	c.take(3)
	known := c.u16() == 0 // no application-level gateway
	ct := openflow.CTOptions{Commit: flags&commit != 0, Force: flags&force != 0, Table: table}
	if zoneHeader == 0 {
		ct.FixedZone = zone
	} else if known {
		ct.Zone, known = packedRange(openflow.FieldForHeader(zoneHeader), zone)
	}

	var to netip.AddrPort
	afterNAT := *c
	kind, body := afterNAT.element()
	first := cursor{data: body}
	if kind == actionExperimenter && first.u32() == vendorNicira && first.u16() == nxNAT {
		known = known && translation(&first, &ct, &to)
		*c = afterNAT
	}
	if !known {
		return nil, nil //nolint:nilnil // nil is how action reports an unknown one
	}
	exec, ok := d.sharedExec[string(c.rest())]
	if !ok {
		var err error
		exec, err = d.actions(c.rest(), depth+1)
		if err != nil {
			return nil, err
		}
		d.sharedExec[string(c.rest())] = exec
	}
	ct.Exec = exec
	return d.recent.CT(to, ct), nil
}

// translation reads a NAT action into ct and to. It reports false for the
// ranges and options that OVN does not use.
func translation(c *cursor, ct *openflow.CTOptions, to *netip.AddrPort) bool {
	const source, random = 1 << 0, 1 << 4
	const minIPv4, minIPv6, minPort, maxPort = 1 << 0, 1 << 2, 1 << 4, 1 << 5
	c.take(2)
	flags, present := c.u16(), c.u16()
	portRange := false
	if flags&source != 0 && present&(minIPv4|minIPv6) != 0 {
		ct.Random, portRange = flags&random != 0, present&maxPort != 0
		flags, present = flags&^random, present&^maxPort
	}
	switch flags {
	case 0:
		ct.NAT = openflow.ExistingNAT
	case 1:
		ct.NAT = openflow.SourceNAT
	case 2:
		ct.NAT = openflow.DestinationNAT
	default:
		return false
	}
	var addr netip.Addr
	switch present &^ minPort {
	case 0:
		return present == 0
	case minIPv4:
		addr = netip.AddrFrom4([4]byte(c.fixed(4)))
	case minIPv6:
		addr = netip.AddrFrom16([16]byte(c.fixed(16)))
	default:
		return false
	}
	var port uint16
	if present&minPort != 0 {
		port = c.u16()
	}
	if portRange {
		ct.LastPort = c.u16()
	}
	*to = netip.AddrPortFrom(addr, port)
	return !c.short
}

func (d *decoder) learn(c *cursor) openflow.Action {
	const deleteLearned = 1 << 1
	unknown := c.rest()
	l := &openflow.Learn{IdleTimeout: c.u16(), HardTimeout: c.u16(), Priority: c.u16(), Cookie: c.u64()}
	flags := c.u16()
	l.Table, l.DeleteLearned = c.u8(), flags&deleteLearned != 0
	c.u8()
	known := c.u32() == 0 && flags&^deleteLearned == 0 // no FIN timeouts, no other flags

	var room [12]openflow.LearnSpec
	specs := room[:0]
	for known && c.more() {
		header := c.u16()
		if header == 0 {
			break
		}
		var spec openflow.LearnSpec
		spec, known = learnSpec(c, header)
		specs = append(specs, spec)
	}
	if !known {
		return openflow.Harmless(fmt.Sprintf("learn(0x%x)", unknown))
	}
	l.Specs = d.recent.LearnSpecs(specs)
	return l
}

func learnSpec(c *cursor, header uint16) (spec openflow.LearnSpec, ok bool) {
	const immediate, load, output, widthMask = 1 << 13, 1 << 11, 2 << 11, 0x3ff
	width := int(header & widthMask)
	if header&output != 0 || width > 128 {
		return spec, false
	}
	if header&immediate != 0 {
		spec.Value = openflow.FromBytes(c.fixed((width + 15) / 16 * 2))
	} else {
		spec.From, ok = openflow.NewRange(c.fieldHeader(), int(c.u16()), width)
		if !ok {
			return spec, false
		}
	}
	spec.Load = header&load != 0
	spec.To, ok = openflow.NewRange(c.fieldHeader(), int(c.u16()), width)
	return spec, ok
}

// reasonNames leaves out 1, the default.
var reasonNames = map[uint8]string{0: "no_match", 2: "invalid_ttl", 3: "action_set", 4: "group", 5: "packet_out"}

func controller(c *cursor) openflow.Action {
	const maxLength, id, reason, userdata, pause, meter = 0, 1, 2, 3, 4, 5
	action := &openflow.Controller{MaxLength: openflow.WholePacket}
	for c.take(6); c.more(); {
		kind, body := c.element()
		value := cursor{data: body}
		switch kind {
		case maxLength:
			action.MaxLength = value.u16()
		case id:
			action.ID = value.u16()
		case reason:
			action.Reason = reasonNames[value.u8()]
		case userdata:
			action.Userdata = bytes.Clone(body)
		case pause:
			action.Pause = true
		case meter:
			action.Meter = value.u32()
		}
	}
	return action
}
