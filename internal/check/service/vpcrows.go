package service

import (
	"slices"

	"github.com/ovnverify/ovnverify/internal/expect"
	"github.com/ovnverify/ovnverify/internal/report"
	"github.com/ovnverify/ovnverify/kube"
	"github.com/ovnverify/ovnverify/ovnnb"
)

// This file knows where Kube-OVN puts a VPC's rows. It attaches all six in one
// transaction: to each subnet with enableLb, and to the router of a VPC with a RouterLBRule.

// vpcRows has the shared rows of each VPC, as expect.VPCOf spells it.
func vpcRows(rows []*ovnnb.LoadBalancer) map[string][]*ovnnb.LoadBalancer {
	byVPC, vpcs := map[string][]*ovnnb.LoadBalancer{}, map[string]string{}
	for _, lb := range rows {
		vpc, seen := vpcs[lb.Name] // a row has a part for each Service
		if !seen && !expect.IsSharedRow(lb) {
			continue
		} else if !seen {
			vpc = expect.VPCOf(lb)
			vpcs[lb.Name] = vpc
		}
		byVPC[vpc] = append(byVPC[vpc], lb)
	}
	return byVPC
}

// compareVPCRows needs no objects: a datapath that has one of a VPC's rows must have them all.
func compareVPCRows(a *attachments) {
	byVPC := vpcRows(a.Intent.LoadBalancers)
	for _, dp := range a.local {
		for vpc, has := range vpcRows(dp.LoadBalancers) {
			if len(has) < len(byVPC[vpc]) && isOnlyVPC(dp, has) {
				a.requireVPC(dp, vpc, byVPC[vpc], "which has others of its VPC")
			}
		}
	}
}

// isOnlyVPC reports whether dp has no shared rows besides these. A subnet that was moved keeps its former VPC's.
func isOnlyVPC(dp *ovnnb.Datapath, rows []*ovnnb.LoadBalancer) bool {
	return len(rows) == len(dp.LoadBalancers) || len(vpcRows(dp.LoadBalancers)) == 1
}

// compareSubnets finds the datapaths that Kubernetes' objects want balanced, and that have none of their VPC's rows.
func (c *comparison) compareSubnets(a *attachments) {
	byVPC := vpcRows(a.Intent.LoadBalancers)
	spell := vpcSpelling(c.Objects, byVPC)
	type datapath struct {
		name   string
		router bool
	}
	type claim struct{ vpc, why string }
	claims := map[datapath]claim{}
	for _, subnet := range c.Subnets {
		if subnet.EnableLB {
			claims[datapath{subnet.Name, false}] = claim{subnet.VPC, "whose Subnet has enableLb"}
		}
	}
	for _, s := range c.ordered {
		if s.RouterRule && s.VPC != "" {
			claims[datapath{s.VPC, true}] = claim{s.VPC, "which needs it for the RouterLBRule of " + s.key}
		}
	}
	for _, dp := range a.local {
		claim, ok := claims[datapath{dp.Name, dp.Router}]
		if !ok {
			continue
		}
		vpc := spell(claim.vpc)
		has := vpcRows(dp.LoadBalancers)[vpc]
		if len(has) == 0 || !isOnlyVPC(dp, has) { // otherwise compareVPCRows reports it
			a.requireVPC(dp, vpc, byVPC[vpc], claim.why)
		}
	}
}

// vpcSpelling returns what turns a VPC's name into that of its rows, which is empty for the default
// VPC. That may have any name, but the API server's Service is always in it.
func vpcSpelling(objects *kube.Objects, byVPC map[string][]*ovnnb.LoadBalancer) func(vpc string) string {
	name := defaultVPC
	for i := range objects.Services {
		if s := &objects.Services[i]; s.VPC != "" && byVPC[s.VPC] == nil && s.Key() == apiService {
			name = s.VPC
		}
	}
	return func(vpc string) string {
		if vpc == name {
			return ""
		}
		return vpc
	}
}

func (a *attachments) requireVPC(dp *ovnnb.Datapath, vpc string, rows []*ovnnb.LoadBalancer, why string) {
	for _, lb := range rows {
		if slices.Contains(a.on[lb], dp) {
			continue
		}
		message := "the row " + lb.Name + " is not on this " + kindOf(dp) + ", " + why
		if vpc == "" && !dp.Router {
			message += fallsToKubeProxy
		}
		a.require(dp, lb, message, report.LookAtKubeOVNAttachment)
	}
}
