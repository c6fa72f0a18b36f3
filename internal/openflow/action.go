package openflow

import (
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// MaxNesting bounds clone and ct inside each other. Real flows nest three deep.
const MaxNesting = 32

// An Action is one of the types in this file. It prints as in ovs-ofctl.
type Action interface {
	fmt.Stringer
}

// Actions is an action list. Lists are shared and never changed.
type Actions []Action

func (list Actions) String() string { return printed(func(p *printer) { p.actions(list) }) }

// All returns the actions of list, and after them those of the clones in it.
func (list Actions) All() Actions {
	all := slices.Clip(list)
	for _, action := range list {
		if clone, ok := action.(Clone); ok {
			all = append(all, Actions(clone).All()...)
		}
	}
	return all
}

// Has reports whether f has an action of type T.
func Has[T Action](f *Flow) bool {
	return slices.ContainsFunc(f.Actions.All(), func(a Action) bool {
		_, ok := a.(T)
		return ok
	})
}

// Terms prints each action.
func (list Actions) Terms() []string {
	terms := make([]string, len(list))
	for i, action := range list {
		terms[i] = action.String()
	}
	return terms
}

// Groups calls visit with each group that list refers to.
func (list Actions) Groups(visit func(id uint32)) {
	for _, action := range list.All() {
		if id, ok := action.(ToGroup); ok {
			visit(uint32(id))
		}
	}
}

// LearnedTables returns those that list's learn actions fill.
func (list Actions) LearnedTables() (tables []uint8) {
	for _, action := range list.All() {
		switch action := action.(type) {
		case *Learn:
			tables = append(tables, action.Table)
		case UnreadLearn:
			tables = append(tables, action.Table)
		}
	}
	return tables
}

// SetField is set_field, and also load and the mod_ actions.
type SetField struct {
	Field       *Field
	Value, Mask Bits
}

// Load returns the SetField that writes value to r.
func Load(r Range, value Bits) *SetField {
	mask := Ones(r.Width).Shl(r.Offset)
	return &SetField{r.Field, value.Shl(r.Offset).And(mask), mask}
}

func (a *SetField) String() string { return printed(func(p *printer) { p.setField(a) }) }

// Move copies bits.
type Move struct{ From, To Range }

func (a *Move) String() string { return fmt.Sprintf("move:%s->%s", a.From, a.To) }

// Push saves bits on the stack.
type Push Range

func (a Push) String() string { return "push:" + Range(a).String() }

// Pop restores bits from the stack.
type Pop Range

func (a Pop) String() string { return "pop:" + Range(a).String() }

// Resubmit calls a table.
type Resubmit uint8

func (a Resubmit) String() string { return fmt.Sprintf("resubmit(,%d)", uint8(a)) }

// GotoTable continues in a table.
type GotoTable uint8

func (a GotoTable) String() string { return fmt.Sprintf("goto_table:%d", uint8(a)) }

// ToGroup sends the packet to a group.
type ToGroup uint32

func (a ToGroup) String() string { return fmt.Sprintf("group:%d", uint32(a)) }

// Clone runs actions on a copy of the packet.
type Clone Actions

func (a Clone) String() string { return "clone(" + Actions(a).String() + ")" }

// Conjunction makes a flow one clause, counted from 1, of a larger match.
type Conjunction struct {
	ID              uint32
	Clause, Clauses uint8
}

func (a Conjunction) String() string {
	return fmt.Sprintf("conjunction(%d,%d/%d)", a.ID, a.Clause, a.Clauses)
}

// CTClear forgets the packet's conntrack state.
type CTClear struct{}

func (CTClear) String() string { return "ct_clear" }

// Harmless is the text of an action, such as a meter, that changes neither
// where the packet goes nor any bit that evaluation knows.
type Harmless string

func (a Harmless) String() string { return string(a) }

// Output sends the packet out of a port, which may be a reserved one.
type Output uint16

// OutputTo returns the action that sends the packet to a port other than the controller.
func OutputTo(port uint16) Action {
	if port == PortNormal {
		return Normal{}
	}
	return Output(port)
}

// Reserved reports whether the port is one of [PortNames].
func (a Output) Reserved() bool { return a >= PortIn }

func (a Output) String() string {
	if a.Reserved() {
		return FormatPort(uint16(a))
	}
	return "output:" + strconv.Itoa(int(a))
}

// OutputRegister sends the packet out of the port whose number is in these bits.
type OutputRegister Range

func (a OutputRegister) String() string { return "output:" + Range(a).String() }

// OutputNamed is the text of an output whose port a dump gives only by name.
type OutputNamed string

func (a OutputNamed) String() string { return string(a) }

// Normal forwards the packet as a learning switch does.
type Normal struct{}

func (Normal) String() string { return "NORMAL" }

// Failover sends the packet out of the first of some ports that is up.
type Failover struct {
	Basis uint16
	Ports []uint16
}

func (a *Failover) String() string {
	members := make([]string, len(a.Ports))
	for i, port := range a.Ports {
		members[i] = FormatPort(port)
	}
	return fmt.Sprintf("bundle(eth_src,%d,active_backup,ofport,members:%s)", a.Basis, strings.Join(members, ","))
}

// PopVLAN is the text of an action that takes the VLAN tag off.
type PopVLAN string

func (a PopVLAN) String() string { return string(a) }

// CheckLarger sets a bit to whether the packet is longer than Length.
type CheckLarger struct {
	Length uint16
	To     Range
}

func (a CheckLarger) String() string { return fmt.Sprintf("check_pkt_larger(%d)->%s", a.Length, a.To) }

// Opaque is the text of an action whose effect we do not know.
type Opaque string

func (a Opaque) String() string { return string(a) }

// WholePacket is the MaxLength of a Controller that does not cut the packet.
const WholePacket = 0xffff

// Controller sends the packet to the controller.
type Controller struct {
	Userdata      []byte
	Reason        string // empty for the default, "action"
	Meter         uint32
	MaxLength, ID uint16
	// Pause makes the packet wait for the controller to send it on.
	Pause bool
}

func (a *Controller) String() string { return printed(func(p *printer) { p.controller(a) }) }

// A NAT is the kind of translation that a CT asks for.
type NAT uint8

// The kinds of translation.
const (
	NoNAT NAT = iota
	ExistingNAT
	SourceNAT
	DestinationNAT
)

// NoTable is the Table of a CT that does not continue the pipeline.
const NoTable = 0xff

// CT sends the packet through conntrack.
type CT struct {
	To netip.AddrPort // of a source or destination NAT; the port may be 0
	*CTOptions
}

// CTOptions are the rest of a CT, which the buckets of all VIPs share.
type CTOptions struct {
	Exec      Actions
	Zone      Range // or FixedZone, if it has no field
	FixedZone uint16
	Table     uint8
	NAT       NAT
	Commit    bool
	Force     bool
	// LastPort ends the range of ports of a source NAT, if it has one, and
	// Random picks among them at random.
	LastPort uint16
	Random   bool
}

// ZoneText prints the zone.
func (a *CT) ZoneText() string { return printed(func(p *printer) { p.zone(a) }) }

func (a *CT) String() string { return printed(func(p *printer) { p.conntrack(a) }) }

// Learn adds a flow to a table.
type Learn struct {
	Specs                    []*LearnSpec
	Cookie                   uint64
	IdleTimeout, HardTimeout uint16
	Priority                 uint16
	Table                    uint8
	DeleteLearned            bool
}

// A LearnSpec is one match or load of a learned flow.
type LearnSpec struct {
	To    Range
	From  Range // or Value, if it has no field
	Value Bits
	Load  bool
}

// DefaultPriority is the priority that ovs-ofctl leaves unsaid.
const DefaultPriority = 32768

func (a *Learn) String() string { return printed(func(p *printer) { p.learn(a) }) }

func (s LearnSpec) String() string { return printed(func(p *printer) { p.learnSpec(s) }) }

// UnreadLearn is a learn action of which only the table is understood.
type UnreadLearn struct {
	Table uint8
	Text  string
}

func (a UnreadLearn) String() string { return a.Text }
