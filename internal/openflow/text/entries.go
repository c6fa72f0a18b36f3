package text

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ovnverify/ovnverify/internal/openflow"
)

var errNoActions = errors.New("no actions")

// vlanPresent is set in the VLAN of a packet that has a tag.
const vlanPresent = 0x1000

var groupTypes = []string{"all", "select", "indirect", "ff", "fast_failover"}

// A Parser lets the flows that it reads share their equal actions.
type Parser struct {
	match  openflow.MatchBuilder
	shared map[[sha256.Size]byte]openflow.Actions
	recent openflow.Recent
}

// NewParser returns one for a dump.
func NewParser() *Parser { return &Parser{shared: map[[sha256.Size]byte]openflow.Actions{}} }

// Flow reads one line of dump-flows.
func (p *Parser) Flow(line string) (*openflow.Flow, error) {
	head, actions, ok := strings.Cut(line, "actions=")
	switch {
	case !ok || actions == "":
		return nil, errNoActions
	case !balanced(actions):
		return nil, errUnbalanced
	case HasEllipsis(head):
		return nil, errors.New("a part of its match is left out")
	}
	f := &openflow.Flow{Priority: openflow.DefaultPriority}
	p.match.Reset()
	for term := range terms(head) {
		switch name, value, _ := strings.Cut(term, "="); name {
		case "duration":
			seconds, _, _ := strings.Cut(strings.TrimSuffix(value, "s"), ".")
			f.Age, f.Counted = number[uint32](seconds)
		case "n_packets":
			packets, _ := number[uint64](value) // statistics that cannot be read spoil no flow
			f.SetPackets(packets)
		case "n_bytes", "idle_age", "hard_age", "importance",
			"n_offload_packets", "n_offload_bytes",
			"send_flow_rem", "check_overlap", "reset_counts", "no_packet_counts", "no_byte_counts":
		case "cookie":
			f.Cookie, ok = number[uint64](value)
		case "table", "table_id":
			f.Table, ok = number[uint8](value)
		case "priority":
			f.Priority, ok = number[uint16](value)
		case "idle_timeout":
			f.IdleTimeout, ok = number[uint16](value)
		case "hard_timeout":
			f.HardTimeout, ok = number[uint16](value)
		default:
			if !p.matchTerm(name, value) {
				p.match.AddOpaque(term)
			}
		}
		if !ok {
			return nil, fmt.Errorf("bad value in %.40q", term)
		}
	}
	f.Match = p.match.Build()
	var err error
	f.Actions, err = p.sharedActions(actions, 0)
	return f, err
}

func (p *Parser) matchTerm(name, text string) bool {
	exact := func(f *openflow.Field, value uint16) {
		p.match.Add(f, openflow.Uint(uint64(value)), openflow.Ones(f.Width))
	}
	if f := openflow.FieldNamed(name); f != nil {
		value, mask, ok := fieldValue(f, text)
		if ok {
			p.match.Add(f, value, mask)
		}
		return ok
	}
	if protocol, ok := openflow.Protocols[name]; ok {
		exact(openflow.EthType, protocol.EthType)
		if protocol.IPProto != 0 {
			exact(openflow.IPProto, uint16(protocol.IPProto))
		}
		return true
	}
	value, ok := number[uint16](text)
	switch {
	case ok && name == "dl_vlan":
		exact(openflow.VLANID, value|vlanPresent)
	case ok && name == "nw_tos":
		exact(openflow.DSCP, value>>2)
	default:
		return false
	}
	return true
}

// Group reads one line of dump-groups.
func (p *Parser) Group(line string) (*openflow.Group, error) {
	switch {
	case !balanced(line):
		return nil, errUnbalanced
	case HasEllipsis(line):
		return nil, errors.New("a part of it is left out")
	}
	parts := strings.Split(line, ",bucket=")
	g := &openflow.Group{Buckets: make([]openflow.Bucket, len(parts)-1)}
	for term := range terms(parts[0]) {
		var ok bool
		switch name, value := split(term); name {
		case "group_id":
			g.ID, ok = number[uint32](value)
		case "type":
			g.Type, ok = strings.Clone(value), slices.Contains(groupTypes, value)
		case "selection_method":
			g.Method, ok = strings.Clone(value), value == "hash" || value == "dp_hash"
		case "selection_method_param":
			g.MethodParam, ok = number[uint64](value)
		case "fields":
			g.Fields = strings.Split(strings.Clone(value), ",")
			ok = actionsLength(value) == len(value) && !HasEllipsis(value)
		default:
			ok = false
		}
		if !ok {
			return nil, fmt.Errorf("cannot read %.40q", term)
		}
	}
	for i, text := range parts[1:] {
		if err := p.bucket(text, i, g); err != nil {
			return nil, err
		}
	}
	return g, nil
}

func (p *Parser) bucket(text string, i int, g *openflow.Group) (err error) {
	head, actions, ok := strings.Cut(text, "actions=")
	if !ok || actions == "" {
		return errNoActions
	}
	b := &g.Buckets[i]
	b.ID, b.Weight = uint32(i), openflow.DefaultWeight(g.Type)
	// The protocols without bucket ids are the ones without selection methods.
	g.MethodUnknown = g.Method == "" && !strings.HasPrefix(head, "bucket_id")
	var watch []string
	for term := range terms(head) {
		switch name, value := split(term); name {
		case "bucket_id":
			b.ID, ok = number[uint32](value)
		case "weight":
			b.Weight, ok = number[uint16](value)
		case "watch_port", "watch_group":
			watch = append(watch, strings.Clone(term))
		default:
			ok = false
		}
		if !ok {
			return fmt.Errorf("bad value in %.40q", term)
		}
	}
	b.Watch = strings.Join(watch, ",")
	b.Actions, err = p.actions(actions, 0)
	// The marks that a bucket sets are compared, so one that was not read must not count as absent.
	for i, action := range b.Actions {
		if ct, ok := action.(*openflow.CT); ok && slices.ContainsFunc(ct.Exec, isOpaque) {
			b.Actions[i] = openflow.Opaque(ct.String())
		}
	}
	return err
}

func isOpaque(action openflow.Action) bool {
	_, opaque := action.(openflow.Opaque)
	return opaque
}
