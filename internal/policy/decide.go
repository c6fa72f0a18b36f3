package policy

import (
	"github.com/ovnverify/ovnverify/internal/ovn/match"
)

// A decision is what some ACLs make of a packet.
type decision struct {
	// passed are the rules that handed it to a later tier.
	passed []*rule
	// deciding is nil if no rule allows or denies it. byDefault is then set if it is dropped.
	deciding  *rule
	byDefault bool
	// tied is set if a rule that allows it has the priority of the one that denies it. OVN may take either.
	tied bool
	// unsure is a rule that may allow it first, and that cannot be evaluated.
	unsure *rule
}

func (d decision) denies() bool {
	if d.deciding == nil {
		return d.byDefault
	}
	return d.deciding.denies()
}

// misses returns the tests of a rule that a packet fails. usable is false for a rule that has no flows.
func (r *rows) misses(acl *rule, v *visit, with *sets) (misses []match.Miss, usable bool) {
	if acl.match == nil {
		return nil, false
	}
	misses, err := with.expander.Misses(acl.match, scope{with, r.network, v.datapath}, v.packet)
	if len(misses) == 0 && !acl.match.Understood() {
		misses = []match.Miss{{}} // ovn-controller may refuse it
	}
	return misses, err == nil
}

// decide evaluates the northbound ACLs as OVN does: tier by tier, and in each by priority.
// taken is the rule that the bridge took, if any. It settles what the rows leave open.
func (r *rows) decide(v *visit, with *sets, taken *rule) (d decision) {
	rules := r.on(v.datapath)
	passedTier := -1
	var best *rule
	settle := func() (final bool) {
		if best != nil && best.passes() {
			d.passed, passedTier = append(d.passed, best), best.tier
			best = nil
		}
		return best != nil
	}
	for _, acl := range rules {
		if best != nil && compareRules(best, acl) != 0 && settle() {
			break
		}
		if acl.place != v.place || acl.tier == passedTier {
			continue
		}
		misses, usable := r.misses(acl, v, with)
		switch {
		case !usable || match.Certain(misses):
		case len(misses) > 0 && acl != taken:
			if !acl.denies() {
				d.unsure = acl
			}
		case best == nil:
			best = acl
		case best.denies() != acl.denies():
			d.tied = true
			if acl.denies() {
				best = acl
			}
		case acl == taken:
			best = acl
		}
	}
	settle()
	d.deciding, d.byDefault = best, r.dropsByDefault && len(rules) > 0
	return d
}
