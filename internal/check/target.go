package check

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/ovnverify/ovnverify/internal/endpoint"
	"github.com/ovnverify/ovnverify/internal/errs"
	"github.com/ovnverify/ovnverify/internal/expect"
	"github.com/ovnverify/ovnverify/internal/plaintext"
	"github.com/ovnverify/ovnverify/internal/report"
)

// requireTarget keeps a check of nothing from passing.
func (o *Outcome) requireTarget() error {
	target := o.Pass.Target
	if !target.Narrows() || target.MayBeAbsent || target.Addresses != nil || len(o.VIPs)+o.CountWithoutRow(o.Findings) > 0 {
		return nil
	}
	saysWhy := func(f report.Finding) bool { return f.Kind == report.NoVIP || f.Kind == report.NoBackends }
	if slices.ContainsFunc(o.Findings, saysWhy) {
		return nil
	}
	unverified := func(f report.Finding) bool { return f.Kind == report.Unverified }
	for lb, vips := range o.Pass.VIPs {
		emptyRow := len(vips) == 0 && !target.VIP.IsValid() && target.HasBalancer(lb)
		if emptyRow || slices.ContainsFunc(vips, target.Has) {
			if !slices.ContainsFunc(o.Findings, unverified) {
				o.Findings = append(o.Findings, report.Finding{
					Kind: report.Unverified, Severity: report.Warning, Remedy: report.CheckAnotherNode,
					Message: target.String() + " exists, but no datapath of this node serves it",
				})
			}
			return nil
		}
	}
	for _, result := range o.Pass.Results {
		if result.NoMatch != "" {
			return errs.Newf(errs.ErrNoMatch, "no load balancer matches %s: %s", target, result.NoMatch)
		}
	}
	if target.Only != nil {
		return errs.Newf(errs.ErrNoMatch, "no VIP matches %s%s", target, target.Hint)
	}
	doubtsAll := func(f report.Finding) bool { return unverified(f) && f.VIP == "" }
	if target.Service == "" && target.Balancer == "" && slices.ContainsFunc(o.Findings, doubtsAll) {
		return nil // it may be installed all the same; the findings say what is missing
	}
	suggestion := Suggest(o.Pass.Node, target)
	if suggestion == "" || target.VIP.IsValid() { // a similar address is seldom the one that was meant
		suggestion = noSuchRow + suggestion
	}
	return errs.Newf(errs.ErrNoMatch, "no load balancer matches %s%s", target, suggestion)
}

// noSuchRow says where to look for a load balancer that may have been deleted.
const noSuchRow = ": no row of the northbound database has it (ovn-nbctl lb-list). " +
	"If one should, look in the log of the controller that writes them"

// Suggest returns "; did you mean ...?" for a target that matched nothing.
func Suggest(node *expect.Node, target expect.Target) string {
	const most, longestName = 3, 200
	asked := cmp.Or(target.Service, target.Balancer)
	if asked == "" {
		asked = endpoint.Format(target.VIP)
	}
	distance := map[string]int{}
	consider := func(name string) {
		if name == "" || name == asked || max(len(name), len(asked)) > longestName {
			return
		}
		if d := plaintext.Distance(strings.ToLower(asked), strings.ToLower(name)); d <= max(2, len(asked)/5) {
			distance[name] = d
		} else if strings.Contains(name, asked) {
			distance[name] = len(name)
		}
	}
	for lb, vips := range node.VIPs {
		consider(cmp.Or(lb.Service, lb.OctaviaID, lb.Name))
		if target.Balancer != "" && !strings.Contains(lb.Service, asked) {
			consider(lb.Name)
		}
		for _, v := range vips {
			if v.Addr.IsValid() && target.VIP.IsValid() {
				consider(endpoint.Format(v.Addr))
				consider(v.Addr.Addr().String())
			}
		}
	}
	names := slices.SortedFunc(maps.Keys(distance), func(a, b string) int {
		return cmp.Or(distance[a]-distance[b], cmp.Compare(a, b))
	})
	names = names[:min(most, len(names))]
	if len(names) == 0 {
		return ""
	}
	for i, name := range names {
		names[i] = strconv.Quote(name)
	}
	return "; did you mean " + strings.Join(names, " or ") + "?"
}
