package expect

import (
	"regexp"
	"slices"
	"strings"

	"github.com/ovnverify/ovnverify/internal/endpoint"
	"github.com/ovnverify/ovnverify/internal/ovn"
	"github.com/ovnverify/ovnverify/ovnnb"
)

var sharedRow = regexp.MustCompile(
	`^(?:cluster-(?:tcp|udp|sctp)(?:-session)?-loadbalancer|vpc-(.+)-(?:tcp|udp|sctp)(?:-sess)?-load)$`)

// IsSharedRow reports whether lb is one of Kube-OVN's, which all Services of a VPC share.
func IsSharedRow(lb *ovnnb.LoadBalancer) bool {
	likely := strings.HasSuffix(lb.Name, "-loadbalancer") || strings.HasSuffix(lb.Name, "-load")
	return likely && sharedRow.MatchString(lb.Name)
}

// VPCOf returns a shared row's VPC. The default one's rows do not name it.
func VPCOf(lb *ovnnb.LoadBalancer) string { return sharedRow.FindStringSubmatch(lb.Name)[1] }

// With the option prefer_local_backend, Kube-OVN's patched northd gives a VIP one more flow on switches for each
// chassis that has a mapped backend. It outranks the usual one, applies only there, and has only those backends.

func (v *VIP) prefer(h health, chassis string) {
	for _, backend := range v.Backends {
		port, _, _ := strings.Cut(v.Mapping(backend), ":")
		if bound := h.ports[port]; len(bound) == 0 || bound[0] != chassis {
			continue
		}
		v.Prefers = true
		if slices.Contains(v.Usable, backend) {
			v.Preferred = append(v.Preferred, backend)
		}
	}
	v.Preferred = endpoint.Sorted(v.Preferred)
}

// honoursPreference tells by the logical flows whether northd made that flow. Until they are read, it is taken to have.
func (n *Node) honoursPreference(dp *Datapath, v *VIP) bool {
	flows, known := n.LogicalFlows(dp, v.ID)
	if !known {
		return !dp.Router
	}
	return len(flows) > 0 && v.isPreferring(dp, flows[0])
}

func (v *VIP) isPreferring(dp *Datapath, l *ovn.LogicalFlow) bool {
	return v.LB.PreferLocal && !dp.Router && l.Resident != ""
}

func (v *VIP) permitsPreferring(l *ovn.LogicalFlow) bool {
	if !l.Balances() {
		return v.Prefers && len(v.Preferred) == 0
	}
	return slices.Equal(l.Backends, v.Preferred)
}

// LeftToAnnouncer reports whether l passes a VIP on by design. Kube-OVN asks for that
// on all nodes but the one that announces a LoadBalancer address with a Local policy.
func (v *VIP) LeftToAnnouncer(dp *Datapath, l *ovn.LogicalFlow) bool {
	return v.LB.PreferLocal && !dp.Router && l.Resident == "" && l.Actions == "next;"
}
