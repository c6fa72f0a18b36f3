package openflow

import (
	"fmt"
	"strconv"
	"strings"
)

// A printer writes ovs-ofctl's notation. It stands in for fmt where a capture
// prints something for each of 200,000 flows.
type printer struct{ out []byte }

// printed returns what write prints.
func printed(write func(*printer)) string {
	var p printer
	write(&p)
	return string(p.out)
}

func (p *printer) text(parts ...string) {
	for _, part := range parts {
		p.out = append(p.out, part...)
	}
}

func (p *printer) decimal(before string, n uint64) {
	p.out = strconv.AppendUint(append(p.out, before...), n, 10)
}

func (p *printer) hex(before string, n uint64) {
	p.text(before, "0x")
	p.out = strconv.AppendUint(p.out, n, 16)
}

// bits prints zero without a prefix, as Open vSwitch does.
func (p *printer) bits(b Bits) {
	switch {
	case b.IsZero():
		p.text("0")
	case b.Hi == 0:
		p.hex("", b.Lo)
	default:
		p.out = fmt.Appendf(p.out, "%#x%016x", b.Hi, b.Lo)
	}
}

// item starts the next item of a list in parentheses.
func (p *printer) item(name string) {
	if p.out[len(p.out)-1] != '(' {
		p.text(",")
	}
	p.text(name)
}

func (p *printer) itemIf(present bool, name string) {
	if present {
		p.item(name)
	}
}

func (p *printer) numberIf(present bool, name string, n uint64) {
	if present {
		p.item(name)
		p.decimal("", n)
	}
}

func (p *printer) bitRange(r Range) {
	p.text(r.Field.NXM, "[")
	if r.Width != r.Field.Width {
		p.decimal("", uint64(r.Offset))
		if r.Width > 1 {
			p.decimal("..", uint64(r.Offset+r.Width-1))
		}
	}
	p.text("]")
}

func (p *printer) actions(list Actions) {
	if len(list) == 0 {
		p.text("drop")
	}
	for i, action := range list {
		if i > 0 {
			p.text(",")
		}
		switch action := action.(type) {
		case *SetField:
			p.setField(action)
		case *CT:
			p.conntrack(action)
		case *Learn:
			p.learn(action)
		default:
			p.text(action.String())
		}
	}
}

func (p *printer) setField(a *SetField) {
	p.text("set_field:")
	p.masked(a.Field, a.Value, a.Mask)
	p.text("->", a.Field.Name)
}

func (p *printer) conntrack(a *CT) {
	p.text("ct(")
	p.itemIf(a.Commit, "commit")
	p.itemIf(a.Force, "force")
	p.numberIf(a.Table != NoTable, "table=", uint64(a.Table))
	if a.Zone.Field != nil || a.FixedZone != 0 {
		p.item("zone=")
		p.zone(a)
	}
	switch a.NAT {
	case NoNAT:
	case ExistingNAT:
		p.item("nat")
	case SourceNAT:
		p.translation("nat(src", a)
	case DestinationNAT:
		p.translation("nat(dst", a)
	}
	if len(a.Exec) > 0 {
		p.item("exec(")
		p.actions(a.Exec)
		p.text(")")
	}
	p.text(")")
}

func (p *printer) controller(a *Controller) {
	if a.Reason == "" && a.ID == 0 && len(a.Userdata) == 0 && !a.Pause && a.Meter == 0 {
		p.decimal("CONTROLLER:", uint64(a.MaxLength))
		return
	}
	p.text("controller(")
	p.itemIf(a.Reason != "", "reason="+a.Reason)
	p.numberIf(a.MaxLength != WholePacket, "max_len=", uint64(a.MaxLength))
	p.numberIf(a.ID != 0, "id=", uint64(a.ID))
	p.itemIf(len(a.Userdata) > 0, "userdata="+strings.ReplaceAll(fmt.Sprintf("% x", a.Userdata), " ", "."))
	p.itemIf(a.Pause, "pause")
	p.numberIf(a.Meter != 0, "meter_id=", uint64(a.Meter))
	p.text(")")
}

func (p *printer) zone(a *CT) {
	if a.Zone.Field != nil {
		p.bitRange(a.Zone)
	} else {
		p.decimal("", uint64(a.FixedZone))
	}
}

func (p *printer) translation(opening string, a *CT) {
	p.item(opening)
	if a.To.Port() != 0 {
		p.out = a.To.AppendTo(append(p.out, '='))
	} else if a.To.IsValid() {
		p.out = a.To.Addr().AppendTo(append(p.out, '='))
	}
	if a.LastPort != 0 {
		p.decimal("-", uint64(a.LastPort))
	}
	if a.Random {
		p.text(",random")
	}
	p.text(")")
}

func (p *printer) learn(a *Learn) {
	p.decimal("learn(table=", uint64(a.Table))
	p.timeouts(",", a.IdleTimeout, a.HardTimeout)
	if a.Priority != DefaultPriority {
		p.decimal(",priority=", uint64(a.Priority))
	}
	if a.DeleteLearned {
		p.text(",delete_learned")
	}
	if a.Cookie != 0 {
		p.hex(",cookie=", a.Cookie)
	}
	for _, spec := range a.Specs {
		p.text(",")
		p.learnSpec(*spec)
	}
	p.text(")")
}

func (p *printer) learnSpec(s LearnSpec) {
	from := func() {
		if s.From.Field != nil {
			p.bitRange(s.From)
		} else {
			p.bits(s.Value)
		}
	}
	switch {
	case s.Load:
		p.text("load:")
		from()
		p.text("->")
		p.bitRange(s.To)
	case s.From == s.To:
		from()
	case s.From.Field == nil && s.To == s.To.Field.All():
		p.text(s.To.Field.Name, "=")
		p.plain(s.To.Field, s.Value)
	default:
		p.bitRange(s.To)
		p.text("=")
		from()
	}
}

func (p *printer) timeouts(separator string, idle, hard uint16) {
	if idle != 0 {
		p.decimal(separator+"idle_timeout=", uint64(idle))
	}
	if hard != 0 {
		p.decimal(separator+"hard_timeout=", uint64(hard))
	}
}

func (p *printer) flow(f *Flow) {
	p.hex("cookie=", f.Cookie)
	p.decimal(", table=", uint64(f.Table))
	p.rule(f)
}

// countedFlow prints f with its statistics, if it has any.
func (p *printer) countedFlow(f *Flow) {
	if !f.Counted {
		p.flow(f)
		return
	}
	p.hex("cookie=", f.Cookie)
	p.decimal(", duration=", uint64(f.Age))
	p.decimal("s, table=", uint64(f.Table))
	p.decimal(", n_packets=", uint64(f.Packets))
	p.rule(f)
}

func (p *printer) rule(f *Flow) {
	p.timeouts(", ", f.IdleTimeout, f.HardTimeout)
	p.decimal(", priority=", uint64(f.Priority))
	p.match(f.Match)
	p.text(" actions=")
	p.actions(f.Actions)
}

// match prints each of m's terms after a comma.
func (p *printer) match(m Match) {
	shorthand, implied := m.shorthand()
	add := func(fields []*Field) {
		for _, f := range fields {
			if !m.shape.touches(f) {
				continue
			}
			switch value, mask := m.Get(f.All()); {
			case mask.IsZero(), f == EthType && shorthand != "", f == IPProto && implied:
			case f == DSCP && mask == Ones(f.Width):
				p.decimal(",nw_tos=", value.Lo<<2)
			default:
				p.text(",", f.matchName, "=")
				p.masked(f, value, mask)
			}
		}
	}
	add(fieldsBeforeProtocol)
	if shorthand != "" {
		p.text(",", shorthand)
	}
	add(Regs)
	add(fieldsAfterRegisters)
	p.text(m.shape.opaque)
}

func (p *printer) group(g *Group) {
	p.decimal("group_id=", uint64(g.ID))
	p.text(",type=", g.Type)
	if g.Method != "" {
		p.text(",selection_method=", g.Method)
	}
	if g.MethodParam != 0 {
		p.decimal(",selection_method_param=", g.MethodParam)
	}
	if len(g.Fields) == 1 {
		p.text(",fields=", g.Fields[0])
	} else if len(g.Fields) > 1 {
		p.text(",fields(")
		for _, field := range g.Fields {
			p.item(field)
		}
		p.text(")")
	}
	for _, b := range g.Buckets {
		p.text(",bucket=")
		if !g.MethodUnknown {
			p.decimal("bucket_id:", uint64(b.ID))
			p.text(",")
		}
		if b.Weight != DefaultWeight(g.Type) {
			p.decimal("weight:", uint64(b.Weight))
			p.text(",")
		}
		if b.Watch != "" {
			p.text(b.Watch, ",")
		}
		p.text("actions=")
		p.actions(b.Actions)
	}
}
