package wire

import (
	"crypto/sha256"
	"fmt"

	"github.com/ovnverify/ovnverify/internal/errs"
	"github.com/ovnverify/ovnverify/internal/openflow"
)

// Standard action types.
const (
	actionOutput       = 0
	actionPushVLAN     = 17
	actionPopVLAN      = 18
	actionSetQueue     = 21
	actionGroup        = 22
	actionDecTTL       = 24
	actionSetField     = 25
	actionCopyField    = 28
	actionMeter        = 29
	actionExperimenter = 0xffff
)

// Instruction types.
const (
	instructionGotoTable    = 1
	instructionApplyActions = 4
)

func malformed(what string) error {
	return errs.Newf(errs.ErrMalformed, "malformed OpenFlow %s", what)
}

// instructions flattens a flow's instructions into one list.
func (d *decoder) instructions(raw []byte) (openflow.Actions, error) {
	key := sha256.Sum256(raw) // a tenth of the size of a hairpin flow's instructions
	if list, ok := d.sharedInstructions[key]; ok {
		return list, nil
	}
	var list openflow.Actions
	c := cursor{data: raw}
	for c.more() {
		kind, body := c.element()
		switch {
		case c.short || len(body) < 4:
			return nil, malformed("instruction")
		case kind == instructionApplyActions:
			actions, err := d.actions(body[4:], 0)
			if err != nil {
				return nil, err
			}
			if list == nil {
				list = actions
			} else {
				list = append(list, actions...)
			}
		case kind == instructionGotoTable:
			list = append(list, openflow.GotoTable(body[0]))
		default:
			list = append(list, openflow.Opaque(fmt.Sprintf("instruction(%d,0x%x)", kind, body)))
		}
	}
	d.sharedInstructions[key] = list
	return list, nil
}

// Actions decodes a list that stands by itself, as in what a flow tells the controller.
func Actions(raw []byte) (openflow.Actions, error) { return newDecoder(nil).actions(raw, 0) }

func (d *decoder) actions(raw []byte, depth int) (openflow.Actions, error) {
	if depth > openflow.MaxNesting {
		return nil, errs.Newf(errs.ErrLimit, "actions are nested more than %d deep", openflow.MaxNesting)
	}
	count := 0
	for c := (cursor{data: raw}); c.more(); count++ {
		if c.element(); c.short {
			return nil, malformed("action")
		}
	}
	list := make(openflow.Actions, count)
	c := cursor{data: raw}
	for i := range list {
		kind, body := c.element()
		fields := cursor{data: body}
		action, err := d.action(kind, &fields, depth)
		if err != nil {
			return nil, err
		}
		if action == nil || fields.short {
			action = openflow.Opaque(fmt.Sprintf("action(%d,0x%x)", kind, body))
		}
		list[i] = action
	}
	return list, nil
}

// action returns nil for what it does not know.
func (d *decoder) action(kind uint16, c *cursor, depth int) (openflow.Action, error) {
	if kind == actionExperimenter && c.u32() == vendorNicira {
		return d.niciraAction(c, depth)
	}
	return d.standardAction(kind, c), nil
}

func (d *decoder) standardAction(kind uint16, c *cursor) openflow.Action {
	switch kind {
	case actionSetField:
		if o := c.oxm(); o.field != nil {
			return d.recent.SetField(openflow.SetField{Field: o.field, Value: o.value, Mask: o.mask})
		}
	case actionGroup:
		return openflow.ToGroup(c.u32())
	case actionCopyField:
		width := int(c.u16())
		fromOffset, toOffset := int(c.u16()), int(c.u16())
		c.take(2)
		from, fromOK := openflow.NewRange(c.fieldHeader(), fromOffset, width)
		to, toOK := openflow.NewRange(c.fieldHeader(), toOffset, width)
		if fromOK && toOK {
			return &openflow.Move{From: from, To: to}
		}
	case actionOutput:
		port, maxLength := uint16(c.u32()), c.u16()
		if port == openflow.PortController {
			return &openflow.Controller{MaxLength: maxLength}
		}
		return openflow.OutputTo(port)
	case actionDecTTL:
		return openflow.Harmless("dec_ttl")
	case actionPushVLAN:
		return openflow.Harmless(fmt.Sprintf("push_vlan:%#04x", c.u16()))
	case actionPopVLAN:
		return openflow.PopVLAN("pop_vlan")
	case actionSetQueue:
		return openflow.Harmless(fmt.Sprintf("set_queue:%d", c.u32()))
	case actionMeter:
		return openflow.Harmless(fmt.Sprintf("meter:%d", c.u32()))
	}
	return nil
}
