package wire

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/ptr"
)

// A decoder adds the bodies of multipart replies to a bridge.
type decoder struct {
	bridge             *openflow.Bridge
	match              openflow.MatchBuilder
	sharedInstructions map[[sha256.Size]byte]openflow.Actions
	sharedExec         map[string]openflow.Actions
	recent             openflow.Recent
}

func newDecoder(bridge *openflow.Bridge) *decoder {
	return &decoder{
		bridge:             bridge,
		sharedInstructions: map[[sha256.Size]byte]openflow.Actions{},
		sharedExec:         map[string]openflow.Actions{},
	}
}

func (d *decoder) flows(body []byte) error {
	for c := (cursor{data: body}); c.more(); {
		entry := c.entry()
		if err := d.flow(&entry); err != nil {
			return err
		}
	}
	return nil
}

func (d *decoder) flow(c *cursor) error {
	var f openflow.Flow
	c.take(2)
	f.Table = c.u8()
	c.take(1)
	f.Priority = c.u16()
	f.IdleTimeout, f.HardTimeout = c.u16(), c.u16()
	c.take(4) // flags and importance
	f.Cookie = c.u64()
	_, match := c.element()
	_, statistics := c.element()
	if c.short {
		return malformed("flow")
	}
	var err error
	f.Match, err = d.terms(match)
	if err != nil || !d.bridge.Wants(f.Match) {
		return err
	}
	readStatistics(statistics, &f)
	f.Actions, err = d.instructions(c.rest())
	if err != nil {
		return err
	}
	d.bridge.Add(ptr.To(f))
	return nil
}

// readStatistics takes a flow's age and packet count from OpenFlow 1.5's OXS fields.
func readStatistics(raw []byte, f *openflow.Flow) {
	const basicClass, duration, packetCount = 0x8002, 0, 4
	for c := (cursor{data: raw}); c.more(); {
		class, field := c.u16(), c.u8()>>1
		value := cursor{data: c.take(int(c.u8()))}
		switch {
		case class != basicClass || c.short:
		case field == duration:
			f.Age, f.Counted = value.u32(), true // nanoseconds follow
		case field == packetCount:
			f.SetPackets(value.u64())
		}
	}
}

// updatedFlow decodes a flow monitor's entry, after its length and event.
func (d *decoder) updatedFlow(c *cursor) (f *openflow.Flow, err error) {
	f = &openflow.Flow{Table: c.u8()}
	c.take(1) // why it was removed
	f.IdleTimeout, f.HardTimeout = c.u16(), c.u16()
	f.Priority = c.u16()
	c.take(4)
	f.Cookie = c.u64()
	_, match := c.element()
	if c.short {
		return nil, malformed("flow update")
	}
	f.Match, err = d.terms(match)
	if err != nil {
		return nil, err
	}
	f.Actions, err = d.instructions(c.rest())
	return f, err
}

func (d *decoder) terms(raw []byte) (openflow.Match, error) {
	terms := cursor{data: raw}
	for terms.more() {
		if o := terms.oxm(); o.field != nil {
			d.match.Add(o.field, o.value, o.mask)
		} else {
			d.match.AddOpaque(o.opaque())
		}
	}
	match := d.match.Build()
	if terms.short {
		return match, malformed("flow")
	}
	return match, nil
}

// nextEntry cuts the next group from a reply. An oversized reply holds one
// group, whose own length has wrapped.
func nextEntry(c *cursor, oversized bool) cursor {
	length := int(c.u16()) - 2
	if oversized {
		length = len(c.rest())
	}
	return cursor{data: c.take(length)}
}

var groupTypes = []string{"all", "select", "indirect", "ff"}

func (d *decoder) groups(reply message) error {
	for c := (cursor{data: reply.entries()}); c.more(); {
		entry := nextEntry(&c, reply.oversized())
		if err := d.group(&entry); err != nil {
			return err
		}
	}
	return nil
}

func (d *decoder) group(c *cursor) error {
	kind, _ := c.u8(), c.u8()
	id, bucketsLength := c.u32(), c.u16()
	c.take(6)
	if c.short || int(kind) >= len(groupTypes) {
		return malformed("group")
	}
	// bucketsLength may have wrapped, but the properties after the buckets
	// are short, so their length is right modulo 65,536.
	propertiesLength := int(uint16(len(c.rest())) - bucketsLength)
	buckets := cursor{data: c.take(len(c.rest()) - propertiesLength)}

	g := &openflow.Group{ID: id, Type: groupTypes[kind]}
	count := 0
	for scan := buckets; scan.more(); count++ {
		scan.entry()
	}
	g.Buckets = make([]openflow.Bucket, count)
	for i := range g.Buckets {
		entry := buckets.entry()
		if err := d.bucket(&entry, &g.Buckets[i]); err != nil {
			return err
		}
	}
	for c.more() {
		_, body := c.element()
		selectionMethod(&cursor{data: body}, g)
	}
	if c.short {
		return malformed("group")
	}
	d.bridge.Groups[id] = g
	return nil
}

func (d *decoder) bucket(c *cursor, b *openflow.Bucket) (err error) {
	const weight, watchPort, watchGroup = 0, 1, 2
	actionsLength := int(c.u16())
	b.ID = c.u32()
	b.Actions, err = d.actions(c.take(actionsLength), 0)
	if err != nil {
		return err
	}
	var watch []string
	for c.more() {
		kind, body := c.element()
		value := cursor{data: body}
		switch kind {
		case weight:
			b.Weight = value.u16()
		case watchPort:
			watch = append(watch, "watch_port:"+openflow.FormatPort(uint16(value.u32())))
		case watchGroup:
			watch = append(watch, fmt.Sprintf("watch_group:%d", value.u32()))
		}
	}
	b.Watch = strings.Join(watch, ",")
	if c.short {
		return malformed("bucket")
	}
	return nil
}

func selectionMethod(c *cursor, g *openflow.Group) {
	// Open vSwitch has sent both vendor ids.
	const vendorNetronome, vendorOld, property = 0x154d, 0x1540, 1
	vendor := c.u32()
	if known := vendor == vendorNetronome || vendor == vendorOld; !known || c.u32() != property {
		g.MethodUnknown = g.Method == "" // it may be in a form that we do not know
		return
	}
	g.MethodUnknown = false
	c.take(4)
	if name := bytes.TrimRight(c.take(16), "\x00"); string(name) == "dp_hash" {
		g.Method = "dp_hash" // a constant, to spare a copy in nearly every group
	} else {
		g.Method = string(name)
	}
	g.MethodParam = c.u64()
	for c.more() {
		if o := c.oxm(); o.field != nil {
			g.Fields = append(g.Fields, openflow.HashField(o.field, o.value))
		} else {
			g.Fields = append(g.Fields, o.opaque())
		}
	}
}
