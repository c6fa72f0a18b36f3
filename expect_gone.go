package ovnverify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"path"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/ovnverify/ovnverify/diff"
	services "github.com/ovnverify/ovnverify/internal/check/service"
	"github.com/ovnverify/ovnverify/internal/endpoint"
	"github.com/ovnverify/ovnverify/internal/run"
	"github.com/ovnverify/ovnverify/ovnnb"
)

// ExpectGone returns nil if no load balancer belongs to a Service any more,
// and the node has no stale flow for its former VIPs. A flow does not say
// whose it was, so at least one VIP must be given. It takes one sample.
//
// A VIP that a load balancer still has counts as gone only if that row names
// another Service, and one that the given name could not be a slip for.
// Kube-OVN's rows name none without Kubernetes. A VIP that never existed cannot be told from one
// that is gone, so first pass the same words to [ExpectConsistent].
func ExpectGone(ctx context.Context, config Config, service, vip string, moreVIPs ...string) error {
	var vips []netip.AddrPort
	for _, text := range append([]string{vip}, moreVIPs...) {
		parsed, err := run.ParseVIP(text)
		if err != nil {
			return err
		}
		vips = append(vips, parsed)
	}
	in, err := Collect(ctx, config)
	if err != nil {
		return err
	}
	if in.Kubernetes != nil {
		in.Intent = services.Name(in.Intent, in.Kubernetes)
	}
	for _, lb := range in.Intent.LoadBalancers {
		if service != "" && (lb.Service == service || lb.OctaviaID == service) && len(lb.VIPs) > 0 {
			return fmt.Errorf("%s is not gone: the northbound database still has its load balancer %q", service, lb.Name)
		}
	}
	for _, vip := range vips {
		in.Service, in.VIP = "", vip
		if err := expectReleased(in, service); err != nil {
			return err
		}
		if err := expectNoStaleFlow(in, service); err != nil {
			return err
		}
	}
	return nil
}

// expectReleased fails if a load balancer that may be the Service's has in.VIP.
func expectReleased(in diff.Input, service string) error {
	vip := endpoint.Format(in.VIP)
	for _, lb := range in.Intent.LoadBalancers {
		if !hasVIP(lb, in.VIP, in.Intent.Variables[in.Chassis]) {
			continue
		}
		name := cmp.Or(lb.Name, lb.UUID)
		switch owner := cmp.Or(lb.Service, lb.OctaviaID); {
		case owner == "" || service == "" || service == lb.Name || service == lb.UUID:
			return fmt.Errorf("%s is not gone: the northbound database still has %s in the load balancer %q", cmp.Or(service, vip), vip, name)
		case couldBeSlipFor(service, owner):
			return fmt.Errorf("%s is not known to be gone: the northbound database still has %s in the load balancer %q; did you mean %q?",
				service, vip, name, owner)
		}
	}
	return nil
}

// hasVIP takes an address without a port, on either side, for all its ports.
func hasVIP(lb *ovnnb.LoadBalancer, vip netip.AddrPort, variables map[string]string) bool {
	return slices.ContainsFunc(lb.VIPs, func(v ovnnb.VIP) bool {
		if lb.Template {
			v, _ = lb.Expand(v, variables) // without values it has no address
		}
		return v.Addr.Addr() == vip.Addr() && (vip.Port() == 0 || v.Addr.Port() == 0 || v.Addr.Port() == vip.Port())
	})
}

// couldBeSlipFor tells a mistyped name from that of a Service whose address
// has since been given to owner.
func couldBeSlipFor(given, owner string) bool {
	given, owner = strings.ToLower(strings.TrimSpace(given)), strings.ToLower(owner)
	namespace, name := path.Split(given)
	alike := func(a, b string) bool {
		return strings.Contains(a, b) || strings.Contains(b, a) || levenshtein.ComputeDistance(a, b) <= max(2, len(a)/5)
	}
	swapped := name + "/" + strings.TrimSuffix(namespace, "/")
	return alike(given, owner) || swapped == owner || name == path.Base(owner) || namespace == "" && alike(name, path.Base(owner))
}

func expectNoStaleFlow(in diff.Input, service string) error {
	report, err := diff.Compare(in)
	if errors.Is(err, ErrNoMatch) {
		return nil
	} else if err != nil {
		return err
	}
	// The address may be another Service's by now, whose faults are its own.
	for _, f := range report.Findings {
		ownerless := f.LoadBalancerUUID == "" && (f.VIP != "" || report.Summary.VIPs == 0)
		if f.Kind == diff.StaleVIP || f.Kind == diff.Unverified && ownerless {
			return fmt.Errorf("%s is not known to be gone: %s", service, strings.TrimSpace(report.String()))
		}
	}
	return nil
}
