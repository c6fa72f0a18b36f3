package policy

import (
	"sort"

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
	d.byDefault = r.dropsByDefault && len(rules) > 0
	for len(rules) > 0 {
		tier := rules[0].tier
		end := sort.Search(len(rules), func(i int) bool { return rules[i].tier > tier })
		switch best := r.bestOf(rules[:end], v, with, taken, &d); {
		case best == nil:
		case best.passes():
			d.passed = append(d.passed, best)
		default:
			d.deciding = best
			return d
		}
		rules = rules[end:]
	}
	return d
}

// bestOf returns the matching rule of one tier that has the highest priority, or nil. It notes its doubts in d.
func (r *rows) bestOf(tier []*rule, v *visit, with *sets, taken *rule, d *decision) (best *rule) {
	for _, acl := range tier {
		if best != nil && acl.priority < best.priority {
			break
		}
		if acl.place != v.place {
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
	return best
}
