package audit

import (
	"regexp"
	"strings"

	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/report"
)

// An effect is what a difference does to traffic. The zero value is for one
// whose effect does not follow from the flows.
type effect struct {
	text  string
	fails failure
}

type failure string

const (
	failsOpen   failure = "open"
	failsClosed failure = "closed"
)

var (
	noTraffic  = effect{"nothing passes through it", failsClosed}
	nothingIn  = effect{"what comes in from it is dropped", failsClosed}
	nothingOut = effect{"what is sent to it is dropped", failsClosed}

	passesUnstopped = effect{"traffic that it should stop can pass", failsOpen}

	staleAllow = effect{"traffic can pass that ACLs may now stop", failsOpen}
	staleDrop  = effect{"traffic is dropped that nothing asks to drop", failsClosed}
)

func (e effect) String() string {
	if e.fails == "" {
		return e.text
	}
	return e.text + " (fails " + string(e.fails) + ")"
}

// lossEffect says what becomes of a logical flow's packets without it.
func lossEffect(l *logicalFlow, from origin) effect {
	allows, denies := from.verdict()
	actions := l.row.String("actions")
	drops := strings.HasSuffix(actions, "drop;") || strings.HasSuffix(actions, "/* drop */")
	switch {
	case denies, l.hasUsersMatch() && (drops || dropVerdict.MatchString(actions)):
		return passesUnstopped
	case allows:
		return effect{"traffic that it should allow is left to ACLs of lower priority, which may drop it", failsClosed}
	case drops:
		return effect{}
	case l.priority == 0 && l.row.String("match") == "1":
		return effect{"packets that match nothing else in this stage are dropped", failsClosed}
	case l.stageName() == routingStage:
		return effect{"its packets take another route, or are dropped", failsClosed}
	}
	return effect{}
}

const routingStage = "lr_in_ip_routing"

// From 23.06, an ACL only sets one of these bits, and the next stage acts on it.
var (
	dropVerdict = regexp.MustCompile(`reg8\[1[78]\] = 1;`)
	allowBit    = openflow.NewPattern(openflow.Range{Field: openflow.Regs[8], Offset: 16, Width: 1}, openflow.Uint(1), openflow.Ones(1))
	dropBit     = openflow.NewPattern(openflow.Range{Field: openflow.Regs[8], Offset: 17, Width: 1}, openflow.Uint(1), openflow.Ones(1))
	rejectBit   = openflow.NewPattern(openflow.Range{Field: openflow.Regs[8], Offset: 18, Width: 1}, openflow.Uint(1), openflow.Ones(1))

	aclStage = regexp.MustCompile(`_(in|out)_acl(_after_lb)?(_eval)?$`)
)

// surplusEffect says what a flow that should not be there does to its packets.
func surplusEffect(f *openflow.Flow, stage string) effect {
	if len(f.Actions) == 0 {
		return staleDrop
	}
	if !aclStage.MatchString(stage) {
		return effect{}
	}
	_, goesOn := nextTable(f)
	switch {
	case !goesOn, setsDropVerdict(f):
		return staleDrop
	case setsBits(f, allowBit), !strings.HasSuffix(stage, "_eval"):
		return staleAllow
	}
	return effect{}
}

// withdrawEffects takes back what was said of the stale flows that stand in for
// a logical flow: the two may well do the same.
func (a *auditor) withdrawEffects() {
	standsIn := map[uint64]bool{}
	for _, d := range a.differences {
		if d.lacksFlow() && d.flow != nil {
			standsIn[d.flow.Cookie] = true
		}
	}
	for i, d := range a.differences {
		if d.kind == report.StaleFlow && standsIn[d.flow.Cookie] {
			a.differences[i].effect = effect{}
		}
	}
}
