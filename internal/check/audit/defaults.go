package audit

import (
	"fmt"

	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/report"
)

// compareDefaults requires the flows that take any packet from the end of one
// pipeline to the start of the next. Releases add and move these tables, so it
// follows the flows from where "output" leads.
func (a *auditor) compareDefaults() {
	if a.localOutput == nil {
		return
	}
	afterLocalOutput, _ := nextTable(a.localOutput)
	a.requireDefault(afterLocalOutput)
	if a.afterEgress != 0 {
		a.requireDefault(a.afterEgress)
	}
	for previous, table := uint8(0), a.afterIngress; previous < table && table < a.localOutput.Table; {
		previous, table = table, a.requireDefault(table)
	}
}

// requireDefault returns where a table sends the packets that it has no other flow for, or 0.
func (a *auditor) requireDefault(table uint8) uint8 {
	if f := firstFlow(a.cookieless[table], takesAll); f != nil {
		if next, ok := nextTable(f); ok {
			return next
		}
	}
	a.add(difference{
		kind: report.PortFlowMissing, stage: "output", identity: fmt.Sprint("default ", table), table: table,
		subject: fmt.Sprint("table ", table), problem: "lacks the default flow that takes packets on towards their port",
		effect:        effect{"most traffic on this node is dropped", failsClosed},
		uninterpreted: uninterpreted(a.cookieless[table]...),
	})
	return 0
}

// hasDefaults reports whether some flow takes any packet. A dump that went
// through a filter, of ovs-ofctl or grep, has none.
func hasDefaults(bridge *openflow.Bridge) bool {
	for f := range bridge.Flows() {
		if f.Cookie == 0 && takesAll(f) {
			return true
		}
	}
	return false
}
