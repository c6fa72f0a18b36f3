package vip

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/ovnverify/ovnverify/internal/check/analysis"
	"github.com/ovnverify/ovnverify/internal/expect"
	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/ovn"
	"github.com/ovnverify/ovnverify/internal/report"
)

// A judgement is of one VIP on one datapath. Without a kind, there is
// nothing to report.
type judgement struct {
	kind     report.Kind
	message  string
	balanced bool // verified, and healthy
	exempt   bool // not balanced, on purpose
	handling ovn.Handling
	// transient is set if another sample may not show it.
	transient bool
	// undecided is set if logical flows that were not read could change it.
	undecided bool
	note      string
	// cause says in brief why it has no backends.
	cause string

	vip        *expect.VIP
	want, have []netip.AddrPort
	flow       *openflow.Flow
	// remedy is set where the northbound database is to blame, and for a VIP that is exempt.
	remedy report.Remedy
	// lostAffinity is the backend whose session affinity fails.
	lostAffinity netip.AddrPort
	// uncertain is set if a flow that a cut took from the dump could explain it.
	uncertain bool
	// severity, if set, replaces the kind's.
	severity report.Severity
	// bypass are the flows that may have kept the packet out of conntrack.
	bypass []*openflow.Flow
	// bare is a stage that needs a flow for the packet, but had only its default one.
	bare uint8
	// won is set if the bridge follows this one of several load balancers.
	won bool
}

// isFault reports whether the bridge does not do what was asked.
func (r judgement) isFault() bool {
	return r.kind != "" && r.kind != report.Unverified && r.kind != report.NoBackends
}

// verified reports whether the bridge does what was asked, with or without backends.
func (r judgement) verified() bool { return r.balanced || r.kind == report.NoBackends }

// failed reports whether r is a fault, and no mere warning.
func (r judgement) failed() bool { return r.isFault() && r.severity != report.Warning }

func found(kind report.Kind, flow *openflow.Flow, format string, args ...any) judgement {
	return judgement{kind: kind, flow: flow, message: fmt.Sprintf(format, args...)}
}

// A judge evaluates VIPs. Each goroutine has its own.
type judge struct {
	*analysis.Pass
	// walk is the first packet's. aside is for every further question, such as hairpin or affinity.
	walk, aside openflow.Walk
	backends    []netip.AddrPort
}

// decide judges one VIP. When several load balancers have it, ovn-controller may have installed any
// of them, so the VIP is right if it is right for one. It is an error only if the user asked about
// a load balancer that lost.
func (j *judge) decide(dp *expect.Datapath, vips []*expect.VIP) judgement {
	if len(vips) == 1 {
		return j.decideClaim(dp, vips[0], false)
	}
	var passed, failed []judgement
	for _, v := range vips {
		switch r := j.decideClaim(dp, v, true); {
		case v.Refused():
		case r.failed():
			failed = append(failed, r)
		default:
			passed = append(passed, r)
		}
	}
	asked := func(r judgement) bool { return j.Target.Has(r.vip) }
	if len(passed) == 0 {
		if len(failed) == 0 {
			return judgement{}
		}
		return failed[max(0, slices.IndexFunc(failed, asked))]
	}
	right, lost := slices.IndexFunc(passed, asked), slices.IndexFunc(failed, asked)
	r := passed[max(0, right)]
	if len(failed) == 0 || !r.verified() {
		return r
	}
	r.won = true
	if right >= 0 || lost < 0 {
		return r
	}
	taken := found(report.DuplicateVIP, failed[lost].flow, "its VIP is taken by %s, which has it too", r.vip.Owner())
	taken.severity, taken.remedy = report.Error, report.RemoveDuplicate.For(failed[lost].vip.LB)
	taken.vip = failed[lost].vip
	taken.want, taken.have = failed[lost].want, r.want
	return taken
}

func (j *judge) decideClaim(dp *expect.Datapath, v *expect.VIP, overlaps bool) (r judgement) {
	switch {
	case v.Refused(): // the config check reports it
	case j.Bridge == nil:
		r = j.betweenDatabases(dp, v)
	default:
		r = j.qualify(dp, v, j.onBridge(dp, v, overlaps))
	}
	r.vip = v
	return r
}

func (j *judge) onBridge(dp *expect.Datapath, v *expect.VIP, overlaps bool) judgement {
	want := j.Group(dp, v)
	r := j.everyPacket(dp, v, want, overlaps)
	if r.failed() && len(v.Unmonitored) > 0 {
		// Releases differ on unmonitored backends; the logical flow tells.
		all := v.WithUnmonitored()
		switch flows, known := j.LogicalFlows(dp, v.ID); {
		case slices.ContainsFunc(flows, func(l *ovn.LogicalFlow) bool { return slices.Equal(l.Backends, all) }):
			want.Backends = all
			r = j.everyPacket(dp, v, want, overlaps)
		case !known && slices.Equal(r.have, all):
			r = needsLogicalFlow("backends that have no health monitor")
		}
	}
	if r.want == nil {
		r.want = want.Backends
	}
	return r
}

func needsLogicalFlow(subject string) judgement {
	message := "OVN's releases differ on " + subject + ", and the logical flow that would tell was not read"
	return judgement{kind: report.Unverified, message: message, undecided: true}
}

// qualify withdraws an error that the evidence or the configuration does not support.
func (j *judge) qualify(dp *expect.Datapath, v *expect.VIP, r judgement) judgement {
	switch {
	case v.LB.Distributed && !j.Coverage.AllLogicalFlows && len(j.Logical().Deciding[v.ID]) == 0:
		return needsLogicalFlow("the option distributed")
	case v.Distributed && j.Chassis == "":
		return found(report.Unverified, nil, "its backends depend on the node, and nothing names the chassis")
	case dp.StandbyFor(v) && r.uncertain, dp.StandbyFor(v) && r.kind != report.Punted:
		return judgement{} // a standby needs no flow, but a stale reject harms it too
	case r.uncertain:
		r.kind = report.Unverified
		r.message = "the dump may be cut where its flows belong; at face value, " + r.message
	case !r.failed():
	case v.LB.PreferLocal && !dp.Router && r.kind != report.Punted:
		return j.qualifyPreferring(dp, v, r)
	case v.Tolerated:
		if flows, _ := j.LogicalFlows(dp, v.ID); !anyPermitted(dp, v, flows) {
			return invalid(v)
		}
	case dp.PartlyActive() && !v.Distributed && r.kind != report.Punted:
		if flows, known := j.LogicalFlows(dp, v.ID); !known {
			return needsLogicalFlow("which gateway port serves a VIP")
		} else if len(flows) == 0 {
			return judgement{}
		}
	}
	return r
}

// qualifyPreferring lets the logical flows say what Kube-OVN's prefer_local_backend asks of this chassis.
func (j *judge) qualifyPreferring(dp *expect.Datapath, v *expect.VIP, fault judgement) judgement {
	switch flows, known := j.LogicalFlows(dp, v.ID); {
	case j.Chassis == "":
		return found(report.Unverified, nil, "its backends depend on the node, and nothing names the chassis")
	case !known:
		return needsLogicalFlow("the option prefer_local_backend")
	case len(flows) > 0 && v.LeftToAnnouncer(dp, flows[0]) && fault.kind == report.FlowMissing:
		return judgement{exempt: true, remedy: report.CheckAnotherNode, message: fmt.Sprintf(
			"%s is not balanced here, on purpose: Kube-OVN leaves it to the node that announces it", v.Addr)}
	}
	return fault
}

func invalid(v *expect.VIP) judgement {
	return judgement{kind: report.InvalidVIP, message: analysis.Refused(v), remedy: report.CorrectEntry(v)}
}

// anyPermitted reports whether some release makes one of these logical flows of the VIP's row.
func anyPermitted(dp *expect.Datapath, v *expect.VIP, flows []*ovn.LogicalFlow) bool {
	return slices.ContainsFunc(flows, func(l *ovn.LogicalFlow) bool { return v.Permits(dp, l) })
}
