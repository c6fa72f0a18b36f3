package check

import (
	"cmp"
	"slices"

	"github.com/ovnverify/ovnverify/internal/check/analysis"
	"github.com/ovnverify/ovnverify/internal/expect"
	"github.com/ovnverify/ovnverify/internal/report"
)

// recordGaps notes that a check ran, and what it could not judge.
func (o *Outcome) recordGaps(check string, judged []analysis.Judgement) {
	judgedSome := map[*expect.Datapath]bool{}
	for _, j := range judged {
		if j.Status == analysis.NotJudged && j.VIPs == nil {
			return
		}
		judgedSome[j.Datapath] = judgedSome[j.Datapath] || j.Status != analysis.NotJudged
	}
	if !report.FindsAKind(check) {
		return
	}
	o.Judged.Checks = append(o.Judged.Checks, check)
	var gaps []report.Gap
	for _, j := range judged {
		gap := report.Gap{Check: check, Datapath: j.Datapath.Subject().Datapath, Why: j.Why}
		switch {
		case j.Status != analysis.NotJudged:
		// A watch that judges a few addresses again knows nothing of the datapath's others.
		case judgedSome[j.Datapath] || o.Pass.Target.Addresses != nil:
			for _, v := range j.VIPs {
				gap.VIP = v.Subject(nil).VIP
				gaps = append(gaps, gap)
			}
		default:
			gaps = append(gaps, gap)
		}
	}
	slices.SortFunc(gaps, func(a, b report.Gap) int {
		return cmp.Or(cmp.Compare(a.Datapath, b.Datapath), cmp.Compare(a.VIP, b.VIP), cmp.Compare(a.Why, b.Why))
	})
	o.Judged.Gaps = append(o.Judged.Gaps, slices.Compact(gaps)...)
}

// countVIPs finds the VIPs that any check looked at, and the datapaths that serve them.
func (o *Outcome) countVIPs() {
	o.VIPs = make(map[*expect.VIP]struct{}, len(o.Pass.VIPs))
	var irrelevant []*expect.VIP
	serving := map[*expect.Datapath]bool{}
	for _, result := range o.Pass.Results {
		for _, j := range result.Judged {
			if j.Status == analysis.Irrelevant {
				irrelevant = append(irrelevant, j.VIPs...)
				continue
			}
			for _, v := range j.VIPs {
				if !o.Pass.Target.Has(v) {
					continue
				}
				o.VIPs[v] = struct{}{}
				if j.Datapath != nil && !j.Datapath.StandbyFor(v) {
					serving[j.Datapath] = true
				}
			}
		}
	}
	for _, v := range irrelevant {
		delete(o.VIPs, v)
	}
	o.Datapaths = len(serving)
}
