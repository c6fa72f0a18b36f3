package expect

import (
	"regexp"
	"strings"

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
