package audit

import (
	"cmp"
	"fmt"
)

type stageKey struct {
	table  uint8
	router bool
}

// stageAt names the stage that a table is on a datapath, or else the table.
func (a *auditor) stageAt(dp *datapath, table uint8) string {
	if a.stageNames == nil {
		a.stageNames = map[stageKey]string{}
		for i := range a.sb.logicalFlows {
			if l := &a.sb.logicalFlows[i]; len(l.datapaths) > 0 {
				a.stageNames[stageKey{a.table(l), l.datapaths[0].router}] = l.stageName()
			}
		}
	}
	name := ""
	if dp != nil {
		name = a.stageNames[stageKey{table, dp.router}]
	}
	return cmp.Or(name, fmt.Sprint("table ", table))
}
