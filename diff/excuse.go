package diff

import "slices"

// excuse withdraws an error that the evidence or the configuration does not support.
func (j *judge) excuse(s *site, e *entry, r result) result {
	switch {
	case e.lb.Distributed && !j.in.Placement.AllFlows && len(j.logicalIndex().deciding[e.key]) == 0:
		return needsLogicalFlow("the option distributed")
	case e.distributed && j.in.Chassis == "":
		return found(Unverified, nil, "its backends depend on the node, and nothing names the chassis")
	case s.standbyFor(e) && (r.uncertain || r.kind != Punted):
		return result{} // a standby needs no flow, but a stale reject harms it too
	case r.uncertain:
		r.kind, r.message = Unverified, "the dump may be cut where its flows belong; as far as it goes, "+r.message
	case e.lb.PreferLocal && r.failed() && r.kind != Punted:
		return found(Unverified, r.flow, "the load balancer has the option prefer_local_backend, whose flows ovnverify cannot verify")
	case !r.failed():
	case e.Tolerated:
		if flows, _ := j.logicalFlows(s, e.key); !slices.ContainsFunc(flows, func(l *logical) bool { return l.agrees(s, e) }) {
			return invalid(e)
		}
	case s.partlyActive() && !e.distributed && r.kind != Punted:
		if flows, known := j.logicalFlows(s, e.key); !known {
			return needsLogicalFlow("which gateway port serves a VIP")
		} else if len(flows) == 0 {
			return result{}
		}
	}
	return r
}

func invalid(e *entry) result {
	r := found(InvalidVIP, nil, "OVN installs nothing for this entry: %s", e.Problem)
	r.remedy = remedyEntry(e)
	return r
}
