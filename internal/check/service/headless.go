package service

import (
	"net/netip"
	"slices"

	"github.com/ovnverify/ovnverify/internal/endpoint"
	"github.com/ovnverify/ovnverify/internal/plaintext"
	"github.com/ovnverify/ovnverify/internal/report"
)

// withoutVIP says where the clients of a headless or ExternalName Service go. Want has a headless one's endpoints.
func (c *comparison) withoutVIP(s *service) report.Finding {
	f := report.Finding{Kind: report.NoVIP, Want: endpoint.Strings(s.readyEndpoints())}
	f.Service = s.key
	const headless = "it is headless, so "
	switch states := c.podStates(s); {
	case s.ExternalName != "":
		f.Cause = "it is an ExternalName, so DNS sends its clients to " + s.ExternalName
	case len(f.Want) > 0:
		f.Cause = headless + "its clients connect straight to " + plaintext.List(f.Want, 3)
	case states != "":
		f.Cause = headless + "its clients connect straight to its pods, but " + states
	case len(s.Selector) == 0: // an older capture does not say which
		f.Cause = "it is headless or an ExternalName, so DNS sends its clients elsewhere"
	case s.allSlices():
		f.Cause = headless + "its clients connect straight to its pods, but none is ready"
	default:
		f.Cause = headless + "its clients connect straight to its pods"
	}
	f.Message = "OVN has nothing to balance: " + f.Cause
	return f
}

// readyEndpoints gives each its first port, if it has one.
func (s *service) readyEndpoints() (ready []netip.AddrPort) {
	for _, slice := range s.slices {
		var port uint16
		if len(slice.Ports) > 0 {
			port = slice.Ports[0].Port
		}
		for _, e := range slice.Endpoints {
			if e.Ready && len(e.Addresses) > 0 {
				ready = append(ready, netip.AddrPortFrom(e.Addresses[0], port))
			}
		}
	}
	return slices.Compact(endpoint.Sorted(ready))
}
