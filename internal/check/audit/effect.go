package audit

import (
	"regexp"
	"strings"

	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/ovsdb/tables"
	"github.com/ovnverify/ovnverify/internal/report"
)

// An effect is what a difference does to traffic. The zero value is for one
// whose effect does not follow from the flows.
type effect struct {
	text  string
	fails string
}

const failsOpen, failsClosed = "open", "closed"

var (
	noTraffic  = effect{"nothing passes through it", failsClosed}
	nothingIn  = effect{"what comes in from it is dropped", failsClosed}
	nothingOut = effect{"what is sent to it is dropped", failsClosed}

	passesUnstopped = effect{"traffic that it should stop can pass", failsOpen}

	staleAllow = effect{"traffic can pass that ACLs may now stop", failsOpen}
	staleDrop  = effect{"traffic is dropped that OVN would forward", failsClosed}
)

func (e effect) String() string {
	if e.fails == "" {
		return e.text
	}
	return e.text + " (fails " + e.fails + ")"
}

// lossEffect says what becomes of a logical flow's packets without it.
func lossEffect(l *logicalFlow, from origin) effect {
	allows, denies := from.verdict()
	actions := l.row.String("actions")
	drops := strings.HasSuffix(actions, "drop;") || strings.HasSuffix(actions, "/* drop */")
	switch stops := drops || dropVerdict.MatchString(actions); {
	case denies, stops && l.hasUsersMatch():
		return passesUnstopped
	case allows:
		return effect{"traffic that it should allow is left to ACLs of lower priority, which may drop it", failsClosed}
	case drops:
		return effect{}
	case l.priority == 0 && l.row.String("match") == "1":
		return effect{"packets that match nothing else in this stage are dropped", failsClosed}
	case l.stageName() == tables.Routing:
		return effect{"its packets take another route, or are dropped", failsClosed}
	}
	return effect{}
}

// From 23.06, an ACL only sets one of these bits, and the next stage acts on it.
var (
	dropVerdict       = regexp.MustCompile(`reg8\[1[78]\] = 1;`)
	allowBit, dropBit = verdictBit(16), verdictBit(17)
	rejectBit         = verdictBit(18)

	aclStage = regexp.MustCompile(`_(in|out)_acl(_after_lb)?(_eval)?$`)
)

func verdictBit(offset uint8) openflow.Pattern {
	bit := openflow.Range{Field: openflow.Regs[8], Offset: offset, Width: 1}
	return openflow.NewPattern(bit, openflow.Uint(1), openflow.Ones(1))
}

// surplusEffect says what a flow that should not be there does to its packets.
func surplusEffect(f *openflow.Flow, stage string) effect {
	switch _, continues := nextTable(f); {
	case len(f.Actions) == 0:
		return staleDrop
	case !aclStage.MatchString(stage):
		return effect{}
	case !continues, setsDropVerdict(f):
		return staleDrop
	case setsBits(f, allowBit), !strings.HasSuffix(stage, "_eval"):
		return staleAllow
	}
	return effect{}
}

// clearReplacedEffects claims no effect for a stale flow that is in a logical flow's place: the two may do the same.
func (a *auditor) clearReplacedEffects() {
	replaces := map[uint64]bool{}
	for _, d := range a.differences {
		if d.lacksFlow() && d.flow != nil {
			replaces[d.flow.Cookie] = true
		}
	}
	for i, d := range a.differences {
		if d.kind == report.StaleFlow && replaces[d.flow.Cookie] {
			a.differences[i].effect = effect{}
		}
	}
}
