package text

import (
	"crypto/sha256"
	"encoding/hex"
	"net/netip"
	"strings"

	"github.com/ovnverify/ovnverify/internal/errs"
	"github.com/ovnverify/ovnverify/internal/openflow"
)

// sharedActions is actions, returning one list for equal texts.
func (p *Parser) sharedActions(s string, depth int) (openflow.Actions, error) {
	key := sha256.Sum256([]byte(s)) // a tenth of the size of a hairpin flow's text
	if list, ok := p.shared[key]; ok {
		return list, nil
	}
	list, err := p.actions(s, depth)
	if err == nil {
		p.shared[key] = list
	}
	return list, err
}

func (p *Parser) actions(s string, depth int) (openflow.Actions, error) {
	if depth > openflow.MaxNesting {
		return nil, errs.Newf(errs.ErrLimit, "actions are nested more than %d deep", openflow.MaxNesting)
	}
	var room [8]openflow.Action
	list := room[:0]
	for term := range terms(s) {
		var action openflow.Action
		var err error
		switch name, value := split(term); name {
		case "drop":
			continue
		case "ct":
			action, err = p.conntrack(term, value, depth)
		case "clone":
			var nested openflow.Actions
			nested, err = p.actions(value, depth+1)
			action = openflow.Clone(nested)
		default:
			action = p.flatAction(term, name, value)
			if action == nil {
				action = openflow.Opaque(strings.Clone(term))
			}
		}
		if err != nil {
			return nil, err
		}
		list = append(list, action)
	}
	return append(openflow.Actions(nil), list...), nil // without the room to grow
}

// oldSetters are OpenFlow 1.0's spellings of set_field.
var oldSetters = map[string]string{
	"mod_dl_src": "eth_src", "mod_dl_dst": "eth_dst", "mod_nw_src": "ip_src", "mod_nw_dst": "ip_dst",
	"mod_tp_src": "tp_src", "mod_tp_dst": "tp_dst", "mod_nw_ttl": "nw_ttl", "mod_nw_ecn": "nw_ecn",
	"set_tunnel": "tun_id", "set_tunnel64": "tun_id",
}

// flatAction reads an action that holds no others, or returns nil.
func (p *Parser) flatAction(term, name, value string) openflow.Action {
	switch name {
	case "set_field":
		text, field, _ := strings.Cut(value, "->")
		return p.setField(field, text)
	case "load", "move", "push", "pop":
		return transfer(name, value)
	case "resubmit":
		if table, ok := number[uint8](strings.TrimPrefix(value, ",")); ok && value[0] == ',' {
			return openflow.Resubmit(table)
		}
	case "goto_table":
		if table, ok := number[uint8](value); ok {
			return openflow.GotoTable(table)
		}
	case "group":
		if id, ok := number[uint32](value); ok {
			return openflow.ToGroup(id)
		}
	case "conjunction":
		return conjunction(value)
	case "controller", "CONTROLLER":
		return controller(value)
	case "output":
		return output(term, value)
	case "learn":
		return p.learn(term, value)
	case "ct_clear":
		return openflow.CTClear{}
	case "pop_vlan", "strip_vlan":
		return openflow.PopVLAN(strings.Clone(term))
	case "mod_vlan_vid":
		if id, ok := number[uint16](value); ok {
			return openflow.Load(openflow.VLANID.All(), openflow.Uint(uint64(id|vlanPresent)))
		}
	case "check_pkt_larger":
		return checkLarger(value)
	case "bundle":
		return failover(value)
	case "dec_ttl", "meter", "sample", "note", "set_queue", "pop_queue",
		"push_vlan", "mod_vlan_pcp", "mod_nw_tos":
		return openflow.Harmless(strings.Clone(term))
	default:
		if port, reserved := openflow.PortNames[name]; reserved {
			return openflow.OutputTo(port)
		}
		return p.setField(oldSetters[name], value)
	}
	return nil
}

func (p *Parser) setField(name, text string) openflow.Action {
	if f := openflow.FieldNamed(name); f != nil {
		if value, mask, ok := fieldValue(f, text); ok {
			return p.recent.SetField(openflow.SetField{Field: f, Value: value, Mask: mask})
		}
	}
	return nil
}

// transfer reads the actions that take bits from one place to another.
func transfer(name, s string) openflow.Action {
	fromText, toText, _ := strings.Cut(s, "->")
	from, fromOK := fieldRange(fromText)
	to, toOK := fieldRange(toText)
	switch {
	case name == "push" && fromOK:
		return openflow.Push(from)
	case name == "pop" && fromOK:
		return openflow.Pop(from)
	case name == "move" && fromOK && toOK && from.Width == to.Width:
		return &openflow.Move{From: from, To: to}
	case name == "load" && toOK:
		if value, ok := wideNumber(fromText); ok {
			return openflow.Load(to, value)
		}
	}
	return nil
}

func checkLarger(s string) openflow.Action {
	lengthText, toText, _ := strings.Cut(s, ")->")
	length, lengthOK := number[uint16](lengthText)
	to, toOK := fieldRange(toText)
	if !lengthOK || !toOK {
		return nil
	}
	return openflow.CheckLarger{Length: length, To: to}
}

func failover(s string) openflow.Action {
	head, members, _ := strings.Cut(s, ",active_backup,ofport,members:")
	basis, ok := number[uint16](strings.TrimPrefix(head, "eth_src,"))
	if !ok {
		return nil
	}
	action := &openflow.Failover{Basis: basis}
	for member := range strings.SplitSeq(members, ",") {
		port, ok := number[uint16](member)
		if !ok {
			return nil
		}
		action.Ports = append(action.Ports, port)
	}
	return action
}

func conjunction(s string) openflow.Action {
	idText, position, _ := strings.Cut(s, ",")
	clauseText, clausesText, _ := strings.Cut(position, "/")
	id, idOK := number[uint32](idText)
	clause, clauseOK := number[uint8](clauseText)
	clauses, clausesOK := number[uint8](clausesText)
	if !idOK || !clauseOK || !clausesOK {
		return nil
	}
	return openflow.Conjunction{ID: id, Clause: clause, Clauses: clauses}
}

func output(whole, s string) openflow.Action {
	if port, ok := number[uint16](s); ok {
		return openflow.OutputTo(port)
	}
	if r, ok := fieldRange(s); ok && strings.HasSuffix(s, "]") { // without brackets it could be a port's name
		return openflow.OutputRegister(r)
	}
	return openflow.OutputNamed(strings.Clone(whole))
}

func controller(s string) openflow.Action {
	c := &openflow.Controller{MaxLength: openflow.WholePacket}
	for term := range terms(s) {
		ok := true
		switch name, value := split(term); name {
		case "userdata":
			var err error
			c.Userdata, err = hex.DecodeString(strings.ReplaceAll(value, ".", ""))
			ok = err == nil
		case "reason":
			c.Reason = strings.Clone(value)
		case "id":
			c.ID, ok = number[uint16](value)
		case "pause":
			c.Pause = true
		case "meter_id":
			c.Meter, ok = number[uint32](value)
		default: // as in CONTROLLER:128, the length may have no name
			c.MaxLength, ok = number[uint16](strings.TrimPrefix(term, "max_len="))
		}
		if !ok {
			return nil
		}
	}
	return c
}

func (p *Parser) conntrack(whole, s string, depth int) (openflow.Action, error) {
	var to netip.AddrPort
	ct := openflow.CTOptions{Table: openflow.NoTable}
	for term := range terms(s) {
		ok := true
		switch name, value := split(term); name {
		case "commit":
			ct.Commit = true
		case "force":
			ct.Force = true
		case "table":
			ct.Table, ok = number[uint8](value)
		case "zone":
			ct.Zone, ok = fieldRange(value)
			if !ok {
				ct.FixedZone, ok = number[uint16](value)
			}
		case "nat":
			ct.NAT, to, ok = translation(cutPortRange(value, &ct))
		case "exec":
			var err error
			ct.Exec, err = p.sharedActions(value, depth+1)
			if err != nil {
				return nil, err
			}
		default:
			ok = false
		}
		if !ok {
			return openflow.Opaque(strings.Clone(whole)), nil
		}
	}
	return p.recent.CT(to, ct), nil
}

// cutPortRange moves the end of a source NAT's range of ports from s to ct.
func cutPortRange(s string, ct *openflow.CTOptions) string {
	if !strings.HasPrefix(s, "src=") {
		return s
	}
	s, ct.Random = strings.CutSuffix(s, ",random")
	rest, lastText, _ := strings.Cut(s, "-")
	last, ok := number[uint16](lastText)
	if !ok {
		return s
	}
	ct.LastPort = last
	return rest
}

// translation reports false for other ranges and options, as the wire decoder does.
func translation(s string) (kind openflow.NAT, to netip.AddrPort, ok bool) {
	direction, target, _ := strings.Cut(s, "=")
	switch direction {
	case "":
		kind = openflow.ExistingNAT
	case "src":
		kind = openflow.SourceNAT
	case "dst":
		kind = openflow.DestinationNAT
	default:
		return kind, to, false
	}
	if target == "" {
		return kind, to, true
	}
	to, err := netip.ParseAddrPort(target)
	if err != nil {
		var addr netip.Addr
		addr, err = netip.ParseAddr(strings.Trim(target, "[]"))
		to = netip.AddrPortFrom(addr, 0)
	}
	return kind, to, err == nil
}

func (p *Parser) learn(whole, s string) openflow.Action {
	l := &openflow.Learn{Priority: openflow.DefaultPriority}
	var room [12]openflow.LearnSpec
	specs := room[:0]
	for term := range terms(s) {
		ok := true
		switch name, value := split(term); name {
		case "table":
			l.Table, ok = number[uint8](value)
		case "idle_timeout":
			l.IdleTimeout, ok = number[uint16](value)
		case "hard_timeout":
			l.HardTimeout, ok = number[uint16](value)
		case "priority":
			l.Priority, ok = number[uint16](value)
		case "cookie":
			l.Cookie, ok = number[uint64](value)
		case "delete_learned":
			l.DeleteLearned = true
		default:
			var spec openflow.LearnSpec
			spec, ok = learnSpec(name, value)
			specs = append(specs, spec)
		}
		if !ok && l.Table == 0 {
			return openflow.Harmless(strings.Clone(whole))
		} else if !ok { // ovs-ofctl prints the table first
			return openflow.UnreadLearn{Table: l.Table, Text: strings.Clone(whole)}
		}
	}
	l.Specs = p.recent.LearnSpecs(specs)
	return l
}

func learnSpec(to, from string) (spec openflow.LearnSpec, ok bool) {
	spec.Load = to == "load"
	if spec.Load {
		from, to, _ = strings.Cut(from, "->")
	} else if from == "" {
		from = to
	}
	spec.To, ok = fieldRange(to)
	if !ok {
		return spec, false
	}
	spec.From, ok = fieldRange(from)
	if ok {
		return spec, true
	}
	spec.Value, ok = wideNumber(from)
	if !ok {
		spec.Value, _, ok = fieldValue(spec.To.Field, from)
	}
	return spec, ok
}
