package expect

import (
	"strings"

	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/ovnnb"
)

// IsIncusRow reports whether lb is a forward or a load balancer of Incus or LXD, such as "incus-net5-lb-192.0.2.1-tcp".
func IsIncusRow(lb *ovnnb.LoadBalancer) bool {
	return evidence.IsIncusName(lb.Name) && strings.Contains(lb.Name, "-lb-")
}

// incusName returns what the rows of both protocols have in common, or "" for a row that is not Incus'.
func incusName(lb *ovnnb.LoadBalancer) string {
	if !IsIncusRow(lb) {
		return ""
	}
	return strings.TrimSuffix(strings.TrimSuffix(lb.Name, "-tcp"), "-udp")
}
