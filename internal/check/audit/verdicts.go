package audit

import (
	"regexp"
	"strings"

	"github.com/ovnverify/ovnverify/internal/openflow"
)

// onlyDrops has the actions that end a packet's way without consulting another table.
var onlyDrops = regexp.MustCompile(`^(ct_commit \{[^}]*\}; |log\([^;]*\); )*(drop;|/\* drop \*/)$`)

// compareVerdicts checks the one thing about actions that is the same in every release: whether packets continue.
func (a *auditor) compareVerdicts(in *instance, flows []installedFlow) {
	actions := in.row.String("actions")
	continues := strings.HasSuffix(actions, "next;") || strings.HasSuffix(actions, "output;")
	// The tests with Contains spare most flows the regular expressions.
	drops := !continues && strings.Contains(actions, "drop") && onlyDrops.MatchString(actions)
	setsVerdict := continues && strings.Contains(actions, "reg8[1") && dropVerdict.MatchString(actions)
	refuses := setsVerdict && aclStage.MatchString(in.stageName())
	for _, f := range flows {
		switch {
		case continues && len(f.Actions) == 0:
			a.reportVerdict(in, f.Flow, "drops", effect{"traffic is dropped that should go on", failsClosed})
		case continues && !staysInOVN(f.Flow):
			a.reportVerdict(in, f.Flow, "does not pass on", effect{"that traffic does not go on", failsClosed})
		case drops && forwards(f.Flow), drops && uninterpreted(f.Flow) != "",
			refuses && !setsDropVerdict(f.Flow):
			a.reportVerdict(in, f.Flow, "passes on", passesUnstopped)
		}
	}
}

func setsDropVerdict(f *openflow.Flow) bool { return setsBits(f, dropBit) || setsBits(f, rejectBit) }
