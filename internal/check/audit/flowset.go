package audit

import (
	"slices"

	"github.com/ovnverify/ovnverify/internal/openflow"
)

// A flowSet is some flows, indexed when that pays. Flows are added before the first search.
type flowSet struct {
	flows []*openflow.Flow
	cover *openflow.Cover
	// narrower caches the flows that match a bit of narrowerIn. Most calls of nearlyContaining need the same.
	narrower   []*openflow.Flow
	narrowerIn openflow.Pattern
}

func firstFlow(flows []*openflow.Flow, fits func(*openflow.Flow) bool) *openflow.Flow {
	if i := slices.IndexFunc(flows, fits); i >= 0 {
		return flows[i]
	}
	return nil
}

// containing returns a flow that accepts every packet of p, or nil.
func (s *flowSet) containing(p openflow.Pattern) *openflow.Flow {
	const few = 8
	if len(s.flows) <= few {
		return firstFlow(s.flows, func(f *openflow.Flow) bool { return f.Match.Contains(p) })
	}
	for f := range s.index().Containing(p) {
		return f
	}
	return nil
}

// has reports whether a flow has just this match.
func (s *flowSet) has(p openflow.Pattern) bool {
	for f := range s.index().Containing(p) {
		if p.Contains(f.Match.Pattern()) {
			return true
		}
	}
	return false
}

func (s *flowSet) index() *openflow.Cover {
	if s.cover == nil {
		s.cover = openflow.NewCover(s.flows)
	}
	return s.cover
}

// overlapping returns a flow that accepts some packet of p, or nil.
func (s *flowSet) overlapping(p openflow.Pattern) *openflow.Flow {
	return firstFlow(s.flows, func(f *openflow.Flow) bool { return f.Match.Overlaps(p) })
}

// within returns a flow that accepts only packets of p, or nil.
func (s *flowSet) within(p openflow.Pattern) *openflow.Flow {
	return firstFlow(s.flows, func(f *openflow.Flow) bool { return f.Match.Overlaps(p) && p.Contains(f.Match.Pattern()) })
}

var (
	// An action that we do not know can add a prerequisite on these.
	prerequisiteFields = openflow.Fields("eth_type", "nw_proto", "nw_ttl", "icmp_type", "icmp_code")
	// OpenFlow and ovs-ofctl cannot say every mask of these, and round to a narrower one.
	roundedFields = openflow.Fields("nw_frag", "vlan_tci")
)

// nearlyContaining is containing, for a flow that may also match bits of some fields.
func (s *flowSet) nearlyContaining(p, fields openflow.Pattern) *openflow.Flow {
	free := fields.Without(p)
	if !free.Equal(s.narrowerIn) {
		s.narrower, s.narrowerIn = nil, free
		for _, f := range s.flows {
			if f.Match.Fixes(free) {
				s.narrower = append(s.narrower, f)
			}
		}
	}
	return firstFlow(s.narrower, func(f *openflow.Flow) bool {
		return f.Match.Overlaps(p) && f.Match.Pattern().Without(free).Contains(p)
	})
}
