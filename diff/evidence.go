package diff

import (
	"fmt"
	"slices"

	"github.com/ovnverify/ovnverify/internal/openflow"
)

// evidence is how far a dump can be trusted. ovs-ofctl prints table by table,
// and a cut between two lines leaves no trace, so a flow that is absent from
// the first or the last table, or beyond them, may only have been cut off.
type evidence struct {
	bridge      *openflow.Bridge
	first, last uint8
	empty       bool
}

func newEvidence(b *openflow.Bridge) evidence {
	first, last, ok := b.Span()
	return evidence{b, first, last, !ok}
}

func (e evidence) mayLack(table uint8) bool {
	return e.bridge.Garbled || !e.bridge.Whole && (e.empty || table <= e.first || table >= e.last)
}

func (e evidence) mayLackAny(steps []openflow.Step) bool {
	return slices.ContainsFunc(steps, func(s openflow.Step) bool { return e.mayLack(s.Table) })
}

// mayLackAll reports whether each of these tables may be incomplete.
func (e evidence) mayLackAll(first, last uint8) bool {
	for table := first; table <= last; table++ {
		if !e.mayLack(table) {
			return false
		}
	}
	return true
}

// headless reports whether the dump starts late: OVN always has flows in table 0.
func (e evidence) headless() bool { return !e.bridge.Whole && (e.empty || e.first > 0) }

func (e evidence) damaged() bool { return e.headless() || len(e.bridge.Damage) > 0 }

// cutCouldExplain reports whether a fault of the first packet may lie in the
// dump alone. Most subroutines lie beyond a whole dump's last table, because
// they are empty, so their absence counts only where it would show: when the
// VIP's own flow is there, and the packet lacks what that flow matches on.
func (j *judge) cutCouldExplain(q question, r result) bool {
	inSubroutine := false
	for _, step := range j.walk.Steps {
		if j.evidence.mayLack(step.Table) {
			if q.isStage(step.Table) {
				return true
			}
			inSubroutine = true
		}
	}
	if !inSubroutine || r.kind == ConntrackMissing {
		return false
	}
	own, winner := j.ownFlow(q.site, q.key), j.walk.Winner(q.balancer)
	return own != nil && winner != nil && winner.Priority < own.Priority
}

// canProveAbsence reports whether a VIP that was not seen is not installed.
func (c *comparison) canProveAbsence() bool {
	return !slices.ContainsFunc(c.report.Findings, func(f Finding) bool { return f.Kind == Unverified && f.VIP == "" })
}

func (c *comparison) cannotVerify(remedy, format string, args ...any) {
	c.add(newFinding(Unverified, Subject{}, fmt.Sprintf(format, args...)).fix("", remedy))
}

// evidenceFits reports what is wrong with the evidence, and whether its parts
// belong together well enough to be compared.
func (c *comparison) evidenceFits() bool {
	p := c.in.Placement
	switch {
	case len(p.Datapaths) > 0 && len(c.placed) == 0:
		c.cannotVerify("Use the two databases of one deployment; with interconnect, each node has its own pair.",
			"the northbound and southbound databases have no switch or router in common")
		return false
	case len(p.Datapaths) == 0 && len(c.in.Intent.Datapaths) > 0:
		c.cannotVerify(remedyNorthd, "the southbound database has no datapaths: it is another deployment's, or ovn-northd has not run")
		return false
	case c.in.Chassis == "" && c.bridge != nil && len(c.sites) == 0:
		c.cannotVerify("Name the chassis.", "the bridge has no datapath, and without a chassis nothing says which it should have")
	case c.in.Chassis != "" && !c.registered && len(p.Ports) > 0:
		c.cannotVerify("Check that ovn-controller is running, or name the chassis.",
			"the southbound database does not list the chassis %q, so some of its datapaths may be left out", c.in.Chassis)
	}
	if c.bridge == nil {
		c.cannotVerify(remedyDump, "the evidence has no flows of the bridge, so only the two databases were compared")
		return true
	}
	c.reportDamage()
	if why := c.foreignDump(); why != "" {
		c.cannotVerify("Use this node's integration bridge, and the databases that its ovn-controller is connected to.", "%s", why)
		return false
	}
	return true
}

const remedyDump = `Run "ovnverify capture" on the node, or add the output of "ovs-ofctl -O OpenFlow15 dump-flows br-int" and its groups.`

func (c *comparison) reportDamage() {
	for _, damage := range c.bridge.Damage {
		c.cannotVerify(remedyCollect, "%s", damage)
	}
	if b := c.bridge; !b.Whole && len(b.Damage) == 0 && len(b.Groups) == 0 && len(b.UsedGroups()) > 0 {
		c.cannotVerify(remedyCollect, "the evidence has flows but no dump of their groups")
	}
	if e := c.evidence; e.headless() && e.empty {
		c.cannotVerify(remedyCollect, "the flow dump has no flows: it is cut, or the bridge was empty")
	} else if e.headless() {
		c.cannotVerify(remedyCollect, "the flow dump begins in table %d: its head is cut off, as sos does to output over 25 MiB", e.first)
	}
}
