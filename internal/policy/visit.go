package policy

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/ovn/ovnflow"
	"github.com/ovnverify/ovnverify/internal/topology"
)

// An ACL's flows have its priority plus an offset. Those above are OVN's own,
// such as the one that lets replies pass.
const (
	priorityOffset  = 1000
	highestPriority = priorityOffset + 32767
)

// A place is one of the three where a switch applies ACLs.
type place uint8

const (
	beforeBalancer place = iota
	afterBalancer
	toPort
)

// A visit is a packet's passage through the ACLs of one place.
type visit struct {
	datapath *topology.Datapath
	place    place
	// table has the ACLs' flows. flow is the last that matched there, since tiers are tried in turn.
	table uint8
	flow  *openflow.Flow
	// packet is as the ACLs saw it, and so after any NAT.
	packet *openflow.Packet
	ends   []*topology.Port
}

func (v *visit) direction() string {
	if v.place == toPort {
		return "to-lport"
	}
	return "from-lport"
}

func (v *visit) inport() *topology.Port  { return v.datapath.PortByKey[v.packet.Uint(ovnflow.Inport)] }
func (v *visit) outport() *topology.Port { return v.datapath.PortByKey[v.packet.Uint(ovnflow.Outport)] }

var protocols = map[uint8]string{6: "tcp", 17: "udp", 132: "sctp"}

// protocol is empty for a packet without ports.
func (v *visit) protocol() string { return protocols[v.packet.Tuple().Protocol] }

// String describes the packet.
func (v *visit) String() string {
	t, ethType := v.packet.Tuple(), v.packet.Uint(openflow.EthType)
	switch {
	case ethType != openflow.EthTypeIPv4 && ethType != openflow.EthTypeIPv6:
		return "the ARP packet"
	case v.protocol() != "":
		return fmt.Sprintf("%s from %s to %s", v.protocol(), t.Src.Addr(), t.Dst)
	}
	return fmt.Sprintf("the packet from %s to %s", t.Src.Addr(), t.Dst.Addr())
}

func (j *Judge) stageOf(l *openflow.Lookup) (*topology.Datapath, *topology.Stage) {
	d := j.network.ByKey[l.Packet.Uint(openflow.Metadata)]
	if d == nil {
		return nil, &topology.Stage{}
	}
	return d, j.network.Stages().Of(d, l.Table)
}

// visitAt returns nil unless a lookup is among the flows of ACLs.
func (j *Judge) visitAt(l *openflow.Lookup) *visit {
	d, stage := j.stageOf(l)
	if stage.Role != topology.MatchesACLs {
		return nil
	}
	v := &visit{datapath: d, table: l.Table, flow: l.Flow, packet: &l.Packet}
	if stage.Egress {
		v.place = toPort
	} else if strings.Contains(stage.Name, "_after_lb") {
		v.place = afterBalancer
	}
	return v
}

// visits returns those of a leg, in order.
func (j *Judge) visits(leg *openflow.Leg) (visits []*visit) {
	for i := range leg.Lookups {
		v := j.visitAt(&leg.Lookups[i])
		if v == nil {
			continue
		}
		if last := len(visits) - 1; last >= 0 && visits[last].datapath == v.datapath && visits[last].table == v.table {
			visits = visits[:last] // an earlier tier
		}
		visits = append(visits, v)
	}
	return visits
}

// lastVisit returns the one in whose stages a packet ended, or nil.
func (j *Judge) lastVisit(leg *openflow.Leg) *visit {
	d, end := j.stageOf(&leg.End)
	if !end.MayDeny() {
		return nil
	}
	for i := range slices.Backward(leg.Lookups) {
		if v := j.visitAt(&leg.Lookups[i]); v != nil {
			if v.datapath != d || j.network.Stages().Of(d, v.table).AfterACLs != end.AfterACLs {
				return nil
			}
			return v
		}
	}
	return nil
}

// IsVerdict reports whether an ACL ended a packet, or the default for those that
// no ACL allows. It is false for a flow that is lost or foreign, and for what
// OVN's own flows in those stages decide. It needs only the usual rows, and so
// cannot tell whether the verdict is the right one.
func (j *Judge) IsVerdict(leg *openflow.Leg) bool {
	dropped := len(leg.Exits) == 0 && leg.Opaque == "" && !leg.Looped
	if !dropped || leg.End.Flow == nil || leg.End.Flow.Cookie == 0 {
		return false
	}
	v := j.lastVisit(leg)
	switch {
	case v == nil || v.flow == nil || v.flow.Cookie == 0:
		return false
	case v.flow.Priority > highestPriority || v.packet.Invalid():
		return false
	case v.packet.KnownReply() && v.place != afterBalancer:
		// A flow above all rules lets replies pass. Older releases have none after the balancer.
		return false
	case v.flow.Priority < priorityOffset:
		return j.dropsByDefault()
	}
	return true
}

const defaultDrop = "the default for packets that no ACL allows (default_acl_drop)"

func (j *Judge) dropsByDefault() bool { return dropsByDefault(j.evidence.Intent.Options) }

func dropsByDefault(options map[string]string) bool {
	return strings.EqualFold(options["default_acl_drop"], "true")
}
