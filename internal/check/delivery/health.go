package delivery

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/ovnverify/ovnverify/internal/check/analysis"
	"github.com/ovnverify/ovnverify/internal/check/vip"
	"github.com/ovnverify/ovnverify/internal/endpoint"
	"github.com/ovnverify/ovnverify/internal/expect"
	"github.com/ovnverify/ovnverify/internal/plaintext"
	"github.com/ovnverify/ovnverify/internal/report"
	"github.com/ovnverify/ovnverify/internal/topology"
)

// reportHealthChecks warns of a VIP whose backends all fail their health check,
// and of a probe that no backend could pass.
func (c *checker) reportHealthChecks(verified []vip.Verified, result *analysis.Result) {
	seen := map[*expect.VIP]bool{}
	for _, on := range verified {
		v := on.VIP
		if !v.HealthChecked || seen[v] || !c.pass.Target.Has(v) {
			continue
		}
		seen[v] = true
		var offline []netip.AddrPort
		var hopeless []string
		for _, left := range v.LeftOut {
			if left.Reason != "offline" && left.Reason != "error" {
				continue
			}
			offline = append(offline, left.Backend)
			if source, routedAway := c.probeSource(v, left.Backend); routedAway {
				hopeless = append(hopeless, fmt.Sprintf("%s from %s", endpoint.Format(left.Backend), source))
			}
		}

		f := report.Finding{
			Kind: report.BackendUnreachable, Severity: report.Warning, Subject: v.Subject(nil),
			Message: "every backend is offline by its health check", Remedy: report.LookAtBackends,
		}
		switch allOffline := len(offline) > 0 && len(v.Listed) == 0; {
		case allOffline:
			f.Want = endpoint.Strings(offline)
		case hopeless == nil:
			continue
		default:
			f.Kind, f.Message = report.SuspectConfig, "a backend is offline by its health check"
		}
		if hopeless != nil {
			f.Message += "; the probe of " + plaintext.List(hopeless, mostNamed) +
				" cannot work: that source is not on the backend's subnet, so the answer is routed away"
			f.Layer, f.Remedy = report.Northbound, report.ChangeProbeSource
		}
		result.Add(f)
	}
}

// probeSource returns where a backend is probed from, and whether it answers
// through its router. A UDP probe needs no answer.
func (c *checker) probeSource(v *expect.VIP, backend netip.AddrPort) (source netip.Addr, routedAway bool) {
	name, rest, _ := strings.Cut(v.Mapping(backend), ":")
	text, _, _ := strings.Cut(rest, ":") // a zone may follow
	if inner, bracketed := strings.CutPrefix(rest, "["); bracketed {
		text, _, _ = strings.Cut(inner, "]")
	}
	source, err := netip.ParseAddr(text)
	p := c.Ports[name]
	if err != nil || p == nil || v.Protocol() != "tcp" || !p.Datapath.Segment.OnLink(backend.Addr()) {
		return source, false
	}
	return source, !slices.ContainsFunc(p.Datapath.Segment.RouterPorts, func(gateway *topology.Port) bool {
		subnet, ok := gateway.SubnetOf(backend.Addr())
		return ok && subnet.Contains(source)
	})
}
