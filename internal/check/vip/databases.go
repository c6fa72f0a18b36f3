package vip

import (
	"slices"

	"github.com/ovnverify/ovnverify/internal/expect"
	"github.com/ovnverify/ovnverify/internal/ovn"
	"github.com/ovnverify/ovnverify/internal/report"
)

// betweenDatabases compares a VIP with its logical flow, when there is no flow dump.
func (j *judge) betweenDatabases(dp *expect.Datapath, v *expect.VIP) judgement {
	flows, known := j.LogicalFlows(dp, v.ID)
	servedElsewhere := len(flows) == 0 && dp.PartlyActive()
	if !known || dp.StandbyFor(v) || servedElsewhere {
		return judgement{}
	}
	for _, l := range flows {
		mayBeRight := v.Permits(dp, l) || l.Unknown != ""
		switch {
		case !mayBeRight || l.Priority != flows[0].Priority:
		case len(v.Listed) == 0 && l.Handling != "":
			return emptyByIntent(v, l.Handling, nil)
		default:
			return judgement{}
		}
	}
	want := v.Listed
	if len(flows) > 0 && flows[0].Resident != "" && v.Prefers && !dp.Router {
		want = v.Preferred
	}
	var r judgement
	switch {
	case v.Tolerated:
		return invalid(v)
	case len(flows) == 0 && len(v.Listed) == 0 && v.WhenEmpty() != ovn.Rejects:
		return r
	case len(flows) == 0, flows[0].Handling == ovn.PassesOn:
		r = found(report.FlowMissing, nil, "no logical flow balances it")
	case flows[0].Handling == ovn.Drops:
		r = found(report.Dropped, nil, "its logical flow drops new connections")
	case flows[0].Handling != "":
		r = found(report.Punted, nil, "by its logical flow, new connections are %s", flows[0].Handling.Text())
	case !slices.Equal(flows[0].Backends, want):
		r = found(report.BackendsDiffer, nil, "its logical flow has other backends")
	default:
		r = found(report.GroupDiffers, nil, "its logical flow has other hash fields or SNAT flags")
	}
	r.want = want
	if len(flows) > 0 {
		r.have = flows[0].Backends
	}
	return r
}
