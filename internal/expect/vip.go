package expect

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strconv"

	"github.com/ovnverify/ovnverify/internal/endpoint"
	"github.com/ovnverify/ovnverify/internal/ovn"
	"github.com/ovnverify/ovnverify/ovnnb"
)

// A VIP is one VIP of one load balancer, resolved for this chassis.
type VIP struct {
	ovnnb.VIP
	LB *ovnnb.LoadBalancer
	ID ovn.VIPKey
	// Undefined is a template variable that has no value here.
	Undefined string
	// Usable are the backends that the group should have, in order.
	Usable []netip.AddrPort
	// Listed are those that the logical flow should have: more, if distributed.
	Listed  []netip.AddrPort
	LeftOut []LeftOut
	// Distributed is set if each chassis uses only its own backends.
	Distributed bool
	// Prefers is set if Kube-OVN's prefer_local_backend has switches keep to this chassis' backends.
	// Preferred are the usable ones of those.
	Prefers   bool
	Preferred []netip.AddrPort
	// Unmonitored are the left-out backends that 22.06.0 and before keep.
	Unmonitored []netip.AddrPort
	// Local is set if a datapath of this chassis has the load balancer, and Attached if any datapath does.
	Local, Attached bool
}

// Protocol is the row's, or TCP.
func (v *VIP) Protocol() string { return string(cmp.Or(v.LB.Protocol, ovnnb.TCP)) }

// Refused reports whether no release serves v.
func (v *VIP) Refused() bool { return v.Problem != "" && !v.Tolerated }

// Absent reports whether v is a template whose VIP does not exist here.
func (v *VIP) Absent() bool { return v.Undefined != "" && !v.Addr.IsValid() }

// WithUnmonitored returns the backends that old releases give v.
func (v *VIP) WithUnmonitored() []netip.AddrPort {
	return endpoint.Sorted(slices.Concat(v.Listed, v.Unmonitored))
}

// Subject names the VIP on a datapath, which may be nil.
func (v *VIP) Subject(dp *Datapath) Subject {
	named := dp.Subject()
	named.Protocol, named.VIP = v.Protocol(), v.Key
	if v.Addr.IsValid() {
		named.VIP = endpoint.Format(v.Addr)
	}
	named.LoadBalancer, named.LoadBalancerUUID = v.LB.Name, v.LB.UUID
	named.Service, named.OctaviaID = v.LB.Service, v.LB.OctaviaID
	return named
}

// Owner names v's load balancer, and its Service if it has one.
func (v *VIP) Owner() string {
	if v.LB.Service != "" {
		return fmt.Sprintf("%s (%q)", v.LB.Service, v.LB.Name)
	}
	return strconv.Quote(v.LB.Name)
}

// SNATMark is what a router's flow for the VIP should ask of SNAT.
func (v *VIP) SNATMark(dp *Datapath) uint32 {
	switch {
	case dp.Router && v.LB.SkipSNAT:
		return ovn.MarkSkipSNAT
	case dp.Router && dp.Intent.ForceSNAT:
		return ovn.MarkForceSNAT
	}
	return 0
}

// WhenEmpty returns what the row asks for a VIP in which ovn-northd finds no
// usable backend. It returns nothing for any other.
func (v *VIP) WhenEmpty() ovn.Handling {
	switch {
	case v.Undefined != "", v.LB.Template && v.Value != "", len(v.Listed) > 0:
		return "" // though ovn-controller may find none
	case v.LB.Reject:
		return ovn.Rejects
	case v.LB.Event && v.Value == "": // failed health checks raise none
		return ovn.RaisesEvent
	}
	return ovn.Drops
}

// Permits reports whether l is an outcome that some release makes of the VIP.
func (v *VIP) Permits(dp *Datapath, l *ovn.LogicalFlow) bool {
	switch asked := v.WhenEmpty(); {
	case v.isPreferring(dp, l):
		return v.permitsPreferring(l)
	case v.LeftToAnnouncer(dp, l):
		return true
	case l.Handling == ovn.Rejects, l.Handling == ovn.RaisesEvent:
		return l.Handling == asked
	case l.Handling != "": // up to 23.03.0, what later releases drop is passed on
		return len(v.Listed) == 0 && asked != ovn.Rejects
	case l.Stateless:
		return v.LB.StatelessNAT && slices.Equal(l.Backends, endpoint.Sorted(v.Backends))
	}
	sameBackends := slices.Equal(l.Backends, v.Listed) || slices.Equal(l.Backends, v.WithUnmonitored())
	return sameBackends && l.Distributed == v.Distributed && l.SNAT == v.SNATMark(dp) &&
		slices.Equal(ovn.HashFields(l.Fields, v.Protocol()), ovn.HashFields(v.LB.SelectionFields, v.Protocol()))
}

// Resolve expands a row's VIP with a chassis's template variables.
func Resolve(lb *ovnnb.LoadBalancer, written ovnnb.VIP, variables map[string]string) *VIP {
	v := &VIP{LB: lb}
	v.VIP, v.Undefined = lb.Expand(written, variables)
	if v.Undefined != "" {
		v.Backends, v.Problem = nil, "" // ovn-controller skips the whole flow
	}
	v.ID = ovn.NewVIPKey(v.Addr, ovn.ProtocolNumber(v.Protocol()))
	v.Usable = endpoint.Sorted(v.Backends)
	v.Listed = v.Usable
	return v
}
