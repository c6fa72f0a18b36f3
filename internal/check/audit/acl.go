package audit

import (
	"regexp"
	"strings"

	"github.com/ovnverify/ovnverify/internal/openflow"
)

// onlyDrops has the actions that end a packet's way without consulting another table.
var onlyDrops = regexp.MustCompile(`^(ct_commit \{[^}]*\}; |log\([^;]*\); )*(drop;|/\* drop \*/)$`)

// compareVerdicts asks the one thing about actions that needs no knowledge of a
// release: whether a flow lets packets go on as its logical flow does.
func (a *auditor) compareVerdicts(in *instance, flows []installedFlow) {
	actions := in.row.String("actions")
	goesOn := strings.HasSuffix(actions, "next;") || strings.HasSuffix(actions, "output;")
	drops := !goesOn && strings.Contains(actions, "drop") && onlyDrops.MatchString(actions)
	refuses := goesOn && strings.Contains(actions, "reg8[1") && aclStage.MatchString(in.stageName()) && dropVerdict.MatchString(actions)
	for _, f := range flows {
		_, resubmits := nextTable(f.Flow)
		switch {
		case goesOn && len(f.Actions) == 0:
			a.reportVerdict(in, f.Flow, "drops", effect{"traffic is dropped that should go on", failsClosed})
		case drops && resubmits, refuses && resubmits && !setsDropVerdict(f.Flow):
			a.reportVerdict(in, f.Flow, "passes on", passesUnstopped)
		}
	}
}

func setsDropVerdict(f *openflow.Flow) bool { return setsBits(f, dropBit) || setsBits(f, rejectBit) }
