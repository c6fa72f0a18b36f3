package ovnverify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/ovnverify/ovnverify/diff"
	services "github.com/ovnverify/ovnverify/internal/check/service"
	"github.com/ovnverify/ovnverify/internal/endpoint"
	"github.com/ovnverify/ovnverify/internal/run"
	"github.com/ovnverify/ovnverify/ovnsb"
)

// ExpectGone returns nil if no load balancer belongs to a Service any more, and
// neither a load balancer nor a flow serves its former VIPs. A flow does not say
// whose it was, so at least one VIP must be given. It takes one sample.
//
// So that a mistyped name or port cannot pass, it fails if a VIP's address is
// still served, on any port and for any Service. Only an address that Services
// share, as NodePorts do, may still have other ports. A VIP that never existed
// cannot be told from one that is gone, so first pass the same words to [ExpectConsistent].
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
		owned := lb.Service == service || lb.OctaviaID == service
		if owned && service != "" && len(lb.VIPs) > 0 {
			return fmt.Errorf("%s is not gone: the northbound database still has its load balancer %q", service, lb.Name)
		}
	}
	for _, vip := range vips {
		in.Service, in.VIP = "", netip.AddrPortFrom(vip.Addr(), 0)
		if err := cmp.Or(expectReleased(in, vip), expectNoStaleFlow(in)); err != nil {
			return fmt.Errorf("%s is not known to be gone: %w", cmp.Or(service, endpoint.Format(vip)), err)
		}
	}
	return nil
}

// expectReleased fails if a load balancer has the VIP, or another port of an address that is not shared.
func expectReleased(in diff.Input, vip netip.AddrPort) error {
	var otherPort error
	owners := map[string]bool{}
	for _, lb := range in.Intent.LoadBalancers {
		for _, v := range lb.VIPs {
			if v, _ = lb.Expand(v, in.Intent.Variables[in.Chassis]); v.Addr.Addr() != vip.Addr() {
				continue
			}
			owner := cmp.Or(lb.Service, lb.OctaviaID)
			err := fmt.Errorf("the northbound database still has %s, for %q",
				endpoint.Format(v.Addr), cmp.Or(owner, lb.Name, lb.UUID))
			if v.Addr == vip || v.Addr.Port() == 0 || vip.Port() == 0 {
				return err
			}
			otherPort, owners[owner] = err, true
		}
	}
	if len(owners) > 1 || isRoutersOwn(in, vip.Addr()) {
		return nil
	}
	return otherPort
}

// isRoutersOwn reports whether an address is a gateway router's, as that of a NodePort is.
func isRoutersOwn(in diff.Input, addr netip.Addr) bool {
	return in.Placement != nil && slices.ContainsFunc(in.Placement.Ports, func(port ovnsb.Port) bool {
		return port.Type == "l3gateway" && strings.Contains(strings.Join(port.Addresses, " "), " "+addr.String()+"/")
	})
}

func expectNoStaleFlow(in diff.Input) error {
	report, err := diff.Compare(in)
	if errors.Is(err, ErrNoMatch) {
		return nil
	} else if err != nil {
		return err
	}
	// Other Services may share the address, and their faults are their own.
	for _, f := range report.Findings {
		mayHideFlow := f.VIP != "" || report.Summary.VIPs == 0
		unjudged := f.Kind == diff.Unverified && f.LoadBalancerUUID == "" && mayHideFlow
		if unjudged || f.Kind == diff.StaleVIP {
			return errors.New(strings.TrimSpace(report.String()))
		}
	}
	return nil
}
