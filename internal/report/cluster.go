package report

import (
	"maps"
	"slices"
	"time"
)

// A Cluster becomes an ovnverify.ClusterReport, which describes the fields that they share.
type Cluster struct {
	Verdict   Verdict
	Time      time.Time
	Versions  Versions
	Nodes     []Member
	Agreement *Agreement
	// Narrowed is set if the question was about less than all VIPs.
	Narrowed bool

	Findings, Known, Cleared []Finding
}

// AcrossNodes is the Check of a finding that no node shows by itself.
const AcrossNodes = "cluster"

// A Member is one node of a cluster. If it was not checked, Error says why,
// and its report has only the verdict.
type Member struct {
	Name, Error string
	*Report
}

// An Agreement becomes an ovnverify.Agreement.
type Agreement struct {
	Nodes, VIPs int
	Odd         []string
}

// Releases lists those that the nodes run, which differ during an upgrade.
func (c *Cluster) Releases() (ovn, ovs []string) {
	ovns, ovses := map[string]bool{}, map[string]bool{}
	for _, n := range c.Nodes {
		ovns[n.Versions.OVN], ovses[n.Versions.OVS] = true, true
	}
	delete(ovns, "")
	delete(ovses, "")
	return slices.Sorted(maps.Keys(ovns)), slices.Sorted(maps.Keys(ovses))
}
