package audit

import "github.com/ovnverify/ovnverify/internal/topology"

// A portFlow is a kind of flow that ovn-controller gives each of its ports.
// Unless it is essential, it is required only if some other port has
// it, which shows that this release of OVN makes it. So a release that drops or
// changes such a flow raises no alarm.
type portFlow struct {
	stage, name string
	// effect is that of its loss.
	effect    effect
	essential bool
}

type lackingFlow struct {
	port    *topology.Port
	flow    portFlow
	problem string
	item    string
}

func (a *auditor) reportLacking() {
	for _, l := range a.lacking {
		if table, seen := a.seenOnPorts[l.flow]; seen || l.flow.essential {
			d := a.aboutPort(l.port, l.flow.stage, l.problem, l.flow.effect)
			if seen {
				d.table = table
			}
			a.add(d.withItem(l.item))
		}
	}
}
