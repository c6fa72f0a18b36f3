package metrics

import (
	"cmp"

	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/internal/plaintext"
)

// An outage is what one alert is about.
type outage struct {
	service string
	kind    diff.Kind
}

// otherServices stands for those beyond mostVIPSeries. No Service can have this name.
const otherServices = "(others)"

// countBroken counts VIPs by Service and kind. Where no Service is known, as
// on Kube-OVN without Kubernetes, the VIP names itself.
func countBroken(open []diff.Finding) map[outage]int {
	type vip struct {
		outage
		protocol, address string
	}
	counts, counted := map[outage]int{}, map[vip]bool{}
	for _, f := range open {
		o := outage{plaintext.Line(cmp.Or(f.Service, f.OctaviaID, f.VIP)), f.Kind}
		v := vip{o, f.Protocol, f.VIP}
		if f.Severity != diff.Error || f.VIP == "" || counted[v] {
			continue
		}
		counted[v] = true
		if counts[o] == 0 && len(counts) >= mostVIPSeries {
			o.service = otherServices
		}
		counts[o]++
	}
	return counts
}
