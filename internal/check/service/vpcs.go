package service

import (
	"cmp"
	"maps"
	"slices"

	"github.com/ovnverify/ovnverify/internal/expect"
	"github.com/ovnverify/ovnverify/internal/plaintext"
	"github.com/ovnverify/ovnverify/kube"
	"github.com/ovnverify/ovnverify/ovnnb"
)

// This file knows where Kube-OVN is set not to balance.

// TurnedOff returns a test for the rows of a VPC in which no subnet has any.
// That is what enableLb: false does; a fault takes off only some of the six.
func TurnedOff(intent *ovnnb.Intent) func(*ovnnb.LoadBalancer) bool {
	off := vpcsTurnedOff(intent, nil)
	return func(lb *ovnnb.LoadBalancer) bool {
		return len(off) > 0 && expect.IsSharedRow(lb) && off[expect.VPCOf(lb)]
	}
}

// vpcsTurnedOff takes the word of the Subnets, if there are objects.
func vpcsTurnedOff(intent *ovnnb.Intent, objects *kube.Objects) map[string]bool {
	vpcs, off := map[string]string{}, map[string]bool{}
	for _, lb := range intent.LoadBalancers {
		if _, seen := vpcs[lb.Name]; !seen && expect.IsSharedRow(lb) {
			vpcs[lb.Name], off[expect.VPCOf(lb)] = expect.VPCOf(lb), true
		}
	}
	if len(off) == 0 {
		return nil
	}
	for _, dp := range intent.Datapaths {
		for _, lb := range dp.LoadBalancers {
			if vpc, shared := vpcs[lb.Name]; shared && !dp.Router {
				delete(off, vpc)
			}
		}
	}
	if len(off) == 0 || objects == nil {
		return off
	}
	spell := vpcSpelling(objects, vpcRows(intent.LoadBalancers))
	for _, subnet := range objects.Subnets {
		isSwitch := func(dp ovnnb.Datapath) bool { return !dp.Router && dp.Name == subnet.Name }
		if vpc := spell(subnet.VPC); off[vpc] && subnet.EnableLB && slices.ContainsFunc(intent.Datapaths, isSwitch) {
			delete(off, vpc)
		}
	}
	return off
}

const allTurnedOff = "Kube-OVN has no load balancers for Services, as with --enable-lb=false; " +
	"only kube-proxy can serve them"

// whereTurnedOff returns a note on the VPCs whose subnets balance nothing, if there are any.
func whereTurnedOff(intent *ovnnb.Intent, objects *kube.Objects) string {
	var names []string
	for _, vpc := range slices.Sorted(maps.Keys(vpcsTurnedOff(intent, objects))) {
		names = append(names, cmp.Or(vpc, "the default VPC"))
	}
	if names == nil {
		return ""
	}
	return "no subnet of " + plaintext.List(names, 3) +
		" has load balancers, as with enableLb: false, so OVN does not balance its Services there"
}
