package audit

import (
	"slices"

	"github.com/ovnverify/ovnverify/internal/openflow"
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
	if a.egress.output != 0 {
		a.requireDefault(a.egress.output)
	}
	table, ok := a.ingress.output, a.ingress.output != 0
	for ok && table < a.localOutput.Table {
		var next uint8
		next, ok = a.requireDefault(table)
		table, ok = next, ok && next > table
	}
}

// requireDefault returns where a table sends the packets that it has no other flow for.
func (a *auditor) requireDefault(table uint8) (next uint8, ok bool) {
	i := slices.IndexFunc(a.unmarked[table], func(f *openflow.Flow) bool { return len(f.Match.Pattern()) == 0 })
	if i >= 0 {
		next, ok = nextTable(a.unmarked[table][i])
	}
	if !ok {
		a.reportDefault(table)
	}
	return next, ok
}

// hasDefaults reports whether some flow takes any packet. A dump that went
// through a filter, of ovs-ofctl or grep, has none.
func hasDefaults(bridge *openflow.Bridge) bool {
	for f := range bridge.Flows() {
		if f.Cookie == 0 && f.Match.Opaque() == "" && len(f.Match.Pattern()) == 0 {
			return true
		}
	}
	return false
}
