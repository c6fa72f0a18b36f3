package ovnverify

import (
	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/internal/hook"
	"github.com/ovnverify/ovnverify/internal/report"
)

// This file converts between the types of package report and this package's views of them.

func init() { hook.Register(internalCluster) }

func publicReport(r *report.Report) *diff.Report { return hook.Convert[*diff.Report](r) }

func publicFindings(list []report.Finding) []diff.Finding {
	return hook.Each(list, hook.Convert[diff.Finding])
}

func publicCluster(c *report.Cluster, keepReports bool) *ClusterReport {
	finding := func(f report.Finding) ClusterFinding {
		return ClusterFinding{hook.Convert[diff.Finding](f), append([]string{}, f.VIPs...), f.Nodes}
	}
	node := func(n report.Member) NodeResult {
		result := NodeResult{
			Name: n.Name, Error: n.Error, Verdict: diff.Verdict(n.Verdict), Summary: diff.Summary(n.Summary),
			Audit: (*diff.AuditSummary)(n.Audit), Host: n.Host, Time: n.Time, Versions: diff.Versions(n.Versions),
			Platform: n.Platform, Via: n.Access.Pod, Log: n.Log, Notes: n.Notes, access: n.Access,
			hints: n.Hints, flowUse: n.FlowUse,
		}
		if keepReports && n.Error == "" {
			result.Report = publicReport(n.Report)
		}
		return result
	}
	return &ClusterReport{
		Version: 1, Verdict: diff.Verdict(c.Verdict), Time: c.Time, Versions: diff.Versions(c.Versions),
		Nodes: hook.Each(c.Nodes, node), Agreement: (*Agreement)(c.Agreement), narrowed: c.Narrowed,
		Findings: append([]ClusterFinding{}, hook.Each(c.Findings, finding)...),
		Known:    hook.Each(c.Known, finding), Cleared: hook.Each(c.Cleared, finding),
	}
}

func internalCluster(c *ClusterReport) *report.Cluster {
	finding := func(public ClusterFinding) report.Finding {
		f := hook.Convert[report.Finding](public.Finding)
		f.VIPs, f.Nodes = public.VIPs, public.Nodes
		return f
	}
	node := func(n NodeResult) report.Member {
		n.access.Pod = n.Via
		return report.Member{Name: n.Name, Error: n.Error, Report: &report.Report{
			Verdict: report.Verdict(n.Verdict), Summary: report.Summary(n.Summary), Audit: (*report.Audit)(n.Audit),
			Host: n.Host, Time: n.Time, Versions: report.Versions(n.Versions),
			Platform: n.Platform, Access: n.access, Log: n.Log, Notes: n.Notes, Hints: n.hints, FlowUse: n.flowUse,
		}}
	}
	return &report.Cluster{
		Verdict: report.Verdict(c.Verdict), Time: c.Time, Versions: report.Versions(c.Versions),
		Nodes: hook.Each(c.Nodes, node), Agreement: (*report.Agreement)(c.Agreement), Narrowed: c.narrowed,
		Findings: hook.Each(c.Findings, finding), Known: hook.Each(c.Known, finding), Cleared: hook.Each(c.Cleared, finding),
	}
}
