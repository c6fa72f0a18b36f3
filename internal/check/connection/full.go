package connection

import (
	"cmp"
	"fmt"

	"github.com/ovnverify/ovnverify/internal/check/analysis"
	"github.com/ovnverify/ovnverify/internal/conntrack"
	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/report"
)

// Full finds the zones, and the table, that take no new connection.
var Full = analysis.Check{
	Name: "conntrack", Needs: evidence.Connections, Uses: evidence.Placement | evidence.Flows | evidence.Wiring,
	Run: runFull,
}

// Once its table is full, the kernel evicts the entries that it can until 95% are left. So a table
// that drops packets is seldom seen at its very limit.
const (
	fullPercent       = 99
	nearlyFullPercent = 90
)

func runFull(pass *analysis.Pass) (result analysis.Result) {
	table := pass.Connections
	if table.Required && table.Scope == conntrack.None {
		why := cmp.Or(table.Failure, "the evidence has no dump of them")
		f := report.Finding{Key: "connections", Message: "the connections were not read: " + why}
		result.Add(f.Doubted("", report.DumpConnections))
	}
	if !table.LimitsRead && table.Max == 0 {
		result.JudgedNothing("neither the zones' limits nor the table's count were read")
	}
	zones := newZones(pass.Node)
	for _, limit := range table.Limits {
		if limit.Count >= limit.Max {
			result.Add(fullZone(pass, limit, zones))
		}
	}
	if table.Max > 0 && 100*table.Count >= nearlyFullPercent*table.Max {
		result.Add(fullTable(pass, table))
	}
	return result
}

func fullZone(pass *analysis.Pass, limit conntrack.Limit, zones zones) report.Finding {
	z := zones.of(limit.Zone)
	whose := fmt.Sprint("the conntrack zone ", limit.Zone)
	if owner := zones.owner(z); owner != "" {
		whose += " of " + owner
	}
	f := report.Finding{
		Kind: report.ConntrackFull, Key: zoneKey(limit.Zone), Cause: whose + " is full",
		Remedy: report.RaiseZoneLimit(datapathName(pass), limit.Zone, 2*limit.Max),
	}
	f.Message = fmt.Sprintf("%s is at its limit of %d, so its new connections are dropped", whose, limit.Max)
	// ovn-controller would set its own limit again.
	const option = "ct-zone-limit"
	if z.port != nil && cmp.Or(z.port.Option(option), z.port.Datapath.ZoneLimit) != "" {
		f.Remedy = report.RaisePortZoneLimit(z.port.Name, 2*limit.Max)
	} else if z.network != nil && z.network.ZoneLimit != "" {
		f.Remedy = report.RaiseDatapathZoneLimit
	}
	return f
}

func fullTable(pass *analysis.Pass, table *conntrack.Table) report.Finding {
	f := report.Finding{Kind: report.ConntrackFull, Key: tableKey, Remedy: report.RaiseKernelLimit(2 * table.Max)}
	if table.Userspace {
		f.Remedy = report.RaiseUserspaceLimit(datapathName(pass), 2*table.Max)
	}
	f.Message = fmt.Sprintf("the conntrack table has %d of at most %d entries, so new connections ",
		table.Count, table.Max)
	if 100*table.Count >= fullPercent*table.Max {
		f.Cause = "the conntrack table is full"
		f.Message += "are dropped, or evict others"
	} else {
		f.Severity, f.Cause = report.Warning, "the conntrack table is nearly full"
		f.Message += "may be dropped"
	}
	return f
}

// datapathName is empty where dpctl finds the datapath by itself.
func datapathName(pass *analysis.Pass) string {
	if datapath := pass.Local.Datapath(pass.BridgeName); datapath.OneOfSeveral {
		return datapath.Name
	}
	return ""
}
