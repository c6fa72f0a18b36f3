package networks

import (
	"slices"
	"testing"

	"github.com/ovnverify/ovnverify/diff"
)

// confirm fails the test with the smallest network that has the same false error. It
// starts daemons of its own, since an earlier network may really have left a flow behind.
func confirm(t *testing.T, n network, total *tally) {
	l := startLab(t, n.layout)
	found := falseErrors(l.try(n, carefully))
	if len(found) == 0 {
		total.unconfirmed++
		return
	}
	for _, e := range found {
		stands := true
		if alone, ok := e.withoutDetours(); ok {
			e, stands = l.repeat(e, alone, carefully)
		}
		if !stands {
			continue
		}
		t.Errorf("false error with OVNVERIFY_SEED=%d OVNVERIFY_NETWORKS=1: %s", n.seed, e.finding)
		small := e
		shrink(e.trial.network, func(smaller network) (still bool) {
			if !outOfTime(t) {
				small, still = l.repeat(small, smaller, quickly)
			}
			return still
		})
		if !outOfTime(t) {
			small, _ = l.repeat(e, small.trial.network, carefully) // or the whole one, if a quick trial misled
		}
		t.Logf("these commands rebuild it:\n%s", small)
		return
	}
	total.detours++
}

// repeat looks for a false error of e's kind on another network. It returns e if there is none.
func (l *lab) repeat(e falseError, n network, c care) (falseError, bool) {
	for _, again := range falseErrors(l.try(n, c)) {
		if again.finding.Kind == e.finding.Kind {
			return again, true
		}
	}
	return e, false
}

// withoutDetours is for an error which says that packets pass a datapath unbalanced. That
// can be true while a later one balances them, so it returns the network in which none does.
func (e falseError) withoutDetours() (network, bool) {
	n, f := e.trial.network, e.finding
	i := slices.IndexFunc(n.balancers, func(b balancer) bool { return b.key() == f.VIP && len(b.on) > 1 })
	if i < 0 || !slices.Contains([]diff.Kind{diff.FlowMissing, diff.ConntrackMissing}, f.Kind) {
		return n, false
	}
	n.balancers = slices.Clone(n.balancers)
	n.balancers[i].on = []string{f.Datapath}
	return n, true
}
