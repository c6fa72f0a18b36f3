package vip

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/ovnverify/ovnverify/internal/expect"
	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/ovn"
	"github.com/ovnverify/ovnverify/internal/ovsdb/tables"
	"github.com/ovnverify/ovnverify/internal/report"
	"github.com/ovnverify/ovnverify/ovnnb"
)

// aclPriorityOffset is what ovn-northd adds to an ACL's priority.
const aclPriorityOffset = 1000

// bypassed looks for the rule that keeps a switch's packets out of conntrack.
func (j *judge) bypassed(dp *expect.Datapath, r judgement) (why cause) {
	const trackingPriority = 100
	for _, f := range r.bypass {
		l := j.Origin(dp, f)
		if l == nil && !j.Coverage.AllLogicalFlows && f.Priority > trackingPriority {
			why.undecided = true
		}
		switch {
		case l == nil && j.Coverage.HasStage(dp.Names[f.Table]):
			return why // the flow is stale
		case f.Table == dp.PreACL && f.Priority >= aclPriorityOffset:
			if acl, ok := j.statelessACL(dp, f, l); ok {
				why.layer, why.remedy = report.Northbound, report.NarrowACL(acl.UUID, dp.Intent.UUID)
				why.flow = l
				why.because = fmt.Sprintf("the allow-stateless ACL %q%s keeps its packets out of conntrack",
					acl.Match, ofPortGroup(acl))
			} else if l != nil {
				return blameLogicalFlow(dp, l)
			}
			return why
		case l != nil && f.Table == dp.PreLB && l.Actions == "next;" && !strings.Contains(l.Match, "reg0["):
			for _, option := range skipsConntrack {
				if value := j.Intent.Options[option]; skips(value, r.vip.Addr.Addr()) {
					because := fmt.Sprintf("NB_Global's option %s=%q keeps its packets out of conntrack", option, value)
					return cause{layer: report.Northbound, remedy: report.LookAtSkipConntrack,
						because: because, flow: l}
				}
			}
			return blameLogicalFlow(dp, l)
		}
	}
	return why
}

// statelessACL returns the ACL that f was made from. Its logical flow l may be nil.
func (j *judge) statelessACL(dp *expect.Datapath, f *openflow.Flow, l *ovn.LogicalFlow) (ovnnb.ACL, bool) {
	for _, acl := range slices.Concat(dp.Intent.StatelessACLs, j.Intent.PortGroupACLs) {
		fits := l == nil || tables.Hint(acl.UUID) == l.Hint || acl.Match == l.Match
		if fits && acl.Priority+aclPriorityOffset == int(f.Priority) {
			return acl, true
		}
	}
	return ovnnb.ACL{}, false
}

// skipsConntrack are the options of Kube-OVN's patched northd that name destinations not to track.
var skipsConntrack = []string{"skip_conntrack_dst_cidrs", nodeDNSOption, "ls_ct_skip_dst_lport_ips"}

const (
	nodeDNSOption = "node_local_dns_ip"
	noteNodeDNS   = "%s is not balanced, on purpose: Kube-OVN's " + nodeDNSOption +
		" leaves it to the node, whose answer was not checked"
)

// leftToNodeDNS reports whether a flow for the VIP's address kept the packet
// out of conntrack, as Kube-OVN asks so that the node's DNS cache gets it.
func (j *judge) leftToNodeDNS(pr probe) bool {
	if pr.Router || j.walk.Packet.Tracked() || !skips(j.Intent.Options[nodeDNSOption], pr.Addr.Addr()) {
		return false
	}
	bypass := j.walk.Winner(pr.PreLB)
	if bypass == nil {
		return false
	}
	key, named := ovn.VIPOf(bypass)
	return named && key == pr.ID.Portless()
}

func skips(option string, vip netip.Addr) bool {
	for item := range strings.SplitSeq(option, ",") {
		item = strings.TrimSpace(item)
		network, _ := netip.ParsePrefix(item)
		if addr, _ := netip.ParseAddr(item); addr == vip || network.Contains(vip) || item == "true" {
			return true
		}
	}
	return false
}

func ofPortGroup(acl ovnnb.ACL) string {
	if acl.PortGroup == "" {
		return ""
	}
	return fmt.Sprintf(" of the port group %q", acl.PortGroup)
}
