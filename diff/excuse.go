package diff

import "slices"

// excuse withdraws an error that the evidence or the configuration does not support.
func (j *judge) excuse(s *site, e *entry, r result) result {
	switch shape := unknownShape(s, e); {
	case r.uncertain && s.standby(), s.standby() && r.kind != Punted:
		return result{} // a standby needs no flow, but a stale reject harms it too
	case r.uncertain:
		r.kind, r.message = Unverified, "the dump may be cut where its flows belong; as far as it goes, "+r.message
	case shape != "" && r.kind != Punted && (r.failed() || e.lb.Distributed && r.balanced):
		return found(Unverified, r.flow, "the load balancer has the option %s, whose flows ovnverify cannot verify", shape)
	case !r.failed():
	case e.Tolerated:
		if flows, _ := j.logicalFlows(s, e.key); !slices.ContainsFunc(flows, func(l *logical) bool { return l.agrees(s, e) }) {
			return invalid(e)
		}
	case s.partlyActive() && r.kind != Punted:
		if flows, known := j.logicalFlows(s, e.key); !known {
			return needsLogicalFlow("which gateway port serves a VIP")
		} else if len(flows) == 0 {
			return result{}
		}
	}
	return r
}

// unknownShape names the option that makes OVN install something else for e.
func unknownShape(s *site, e *entry) string {
	switch {
	case e.lb.Distributed:
		return "distributed"
	case e.lb.PreferLocal:
		return "prefer_local_backend"
	case e.lb.StatelessNAT && s.Router:
		return "use_stateless_nat"
	}
	return ""
}

func invalid(e *entry) result {
	r := found(InvalidVIP, nil, "OVN installs nothing for this entry: %s", e.Problem)
	r.remedy = remedyEntry(e)
	return r
}
