package watch

import (
	"net/netip"
	"reflect"
	"slices"
	"time"

	"github.com/ovnverify/ovnverify/internal/check"
	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/evidence/mirror"
	"github.com/ovnverify/ovnverify/internal/report"
	"github.com/ovnverify/ovnverify/internal/run"
	"github.com/ovnverify/ovnverify/ovnnb"
)

// judgeAlone judges some addresses as if theirs were the only load balancers, which spares working out
// all others. That is enough to see that they are right, or that a change is still on its way.
// For anything that would be shown, it returns nil.
func (f *follower) judgeAlone(q run.Question, e *evidence.Evidence) *run.Sample {
	few := *e
	few.Intent = around(e.Intent, e.Chassis, q.Target.Addresses)
	if few.Intent == nil || few.Platform() != e.Platform() {
		return nil
	}
	o, err := check.Run(q.Checks, &few, q.Target)
	if err != nil {
		return nil
	}
	staysUnshown := func(finding report.Finding) bool {
		_, tracked := f.tally.StateOf(&finding)
		isNewMismatch := f.tally.Settle > 0 && finding.IsMismatch() && finding.VIP != "" && !tracked
		return isNewMismatch || sumsUpUnrouted(&finding)
	}
	for _, finding := range o.Findings {
		if !staysUnshown(finding) {
			return nil
		}
	}
	if len(o.Findings) == 0 && !o.Wants.Empty() {
		return nil
	}
	o.Pass.Intent = e.Intent // the report is of the whole node
	return &run.Sample{Evidence: e, Outcome: o}
}

// around returns the intent of the load balancers that have one of the addresses as a VIP. It returns nil
// where others bear on those: if a backend of theirs is a VIP, or if they have affinity, and so may share flows.
func around(intent *ovnnb.Intent, chassis string, addresses map[netip.Addr]bool) *ovnnb.Intent {
	variables := intent.Variables[chassis]
	serves := func(lb *ovnnb.LoadBalancer, addresses map[netip.Addr]bool) bool {
		return slices.ContainsFunc(lb.VIPs, func(v ovnnb.VIP) bool {
			v, _ = lb.Expand(v, variables)
			return addresses[v.Addr.Addr()]
		})
	}
	few := *intent
	few.LoadBalancers, few.Datapaths = nil, slices.Clone(intent.Datapaths)
	chosen, backends := map[*ovnnb.LoadBalancer]bool{}, map[netip.Addr]bool{}
	for _, lb := range intent.LoadBalancers {
		if !serves(lb, addresses) {
			continue
		} else if lb.Affinity {
			return nil
		}
		few.LoadBalancers, chosen[lb] = append(few.LoadBalancers, lb), true
		for _, v := range lb.VIPs {
			v, _ = lb.Expand(v, variables)
			for _, backend := range v.Backends {
				backends[backend.Addr()] = true
			}
		}
	}
	if slices.ContainsFunc(intent.LoadBalancers, func(lb *ovnnb.LoadBalancer) bool { return serves(lb, backends) }) {
		return nil
	}
	for i, dp := range intent.Datapaths {
		few.Datapaths[i].LoadBalancers = nil
		for _, lb := range dp.LoadBalancers {
			if chosen[lb] {
				few.Datapaths[i].LoadBalancers = append(few.Datapaths[i].LoadBalancers, lb)
			}
		}
	}
	return &few
}

// A preview is a comparison made shortly before some findings are due, since naming their cause is slow on a large
// node. If the monitors report nothing on its VIPs meanwhile, it stands for the comparison that decides.
type preview struct {
	// until is when the last of its findings is due.
	until   time.Time
	outcome *check.Outcome
	sample  *evidence.Evidence
}

// previewLead is how long before. Until half of Settle has passed, no cause is looked for.
func (f *follower) previewLead() time.Duration {
	return min(max(time.Second, 2*f.fullCost), f.tally.Settle/2)
}

// nextPreview is zero if none is to be made.
func (f *follower) nextPreview() time.Time {
	const shortestSettle = 4 * time.Second
	due := f.tally.next(false)
	if !due.After(f.preview.until) || f.tally.Settle < shortestSettle {
		return time.Time{}
	}
	return due.Add(-f.previewLead())
}

// nextComparison is the time of the next partial one. Findings that a preview can decide wait for no rest.
func (f *follower) nextComparison() time.Time {
	due := f.tally.next(false)
	next := f.nextPartial(earliest(due, f.nextPreview()))
	if f.preview.outcome != nil && !due.After(f.preview.until) {
		return earliest(next, due)
	}
	return next
}

// planPreview returns the addresses to preview now, if any.
func (f *follower) planPreview(now time.Time) (addresses []netip.Addr) {
	if now.After(f.preview.until.Add(f.previewLead())) {
		f.preview.outcome, f.preview.sample = nil, nil // it is too old to stand for anything
	}
	if isDue(f.nextPreview(), now) {
		f.preview = preview{until: f.tally.next(false).Add(f.previewLead())}
		addresses, _ = f.tally.due(f.preview.until)
	}
	return addresses
}

// keep takes a comparison of some addresses.
func (p *preview) keep(s *run.Sample) { p.outcome, p.sample = clone(s.Outcome), s.Evidence }

// clone copies the findings too, since reporting replaces them.
func clone(o *check.Outcome) *check.Outcome {
	copied := *o
	copied.Findings = slices.Clone(o.Findings)
	return &copied
}

// outdate drops the comparison if the changes can touch it.
func (p *preview) outdate(changes mirror.Changes) {
	if p.outcome == nil {
		return
	}
	touched := changes.Shared
	for addr := range p.outcome.Pass.Target.Addresses {
		touched = touched || changes.Addresses[addr]
	}
	if touched {
		p.outcome, p.sample = nil, nil
	}
}

// take returns the comparison if it has judged these addresses, and the daemons are as they were.
func (p *preview) take(addresses map[netip.Addr]bool, now evidence.Daemons) *run.Sample {
	if p.outcome == nil || !reflect.DeepEqual(p.sample.Daemons, now) {
		return nil
	}
	for addr := range addresses {
		if !p.outcome.Pass.Target.Addresses[addr] {
			return nil
		}
	}
	return &run.Sample{Evidence: p.sample, Outcome: clone(p.outcome)}
}
