// Package health asks whether a load balancer's health checks keep working
// backends out, keep clients on failed ones, or harm their subnet.
package health

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/ovnverify/ovnverify/internal/check/analysis"
	"github.com/ovnverify/ovnverify/internal/check/vip"
	"github.com/ovnverify/ovnverify/internal/endpoint"
	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/expect"
	"github.com/ovnverify/ovnverify/internal/plaintext"
	"github.com/ovnverify/ovnverify/internal/report"
	"github.com/ovnverify/ovnverify/internal/topology"
)

// Check only warns: the bridge does what the rows ask, and a backend may really be down.
var Check = analysis.Check{
	Name:  "health",
	Needs: evidence.Intent | evidence.Placement | evidence.Flows | evidence.Wiring,
	After: []string{vip.Check.Name},
	Run:   run,
}

// mostNamed bounds the backends in one message.
const mostNamed = 3

type checker struct {
	*analysis.Pass
	result analysis.Result
	// These are built when first needed.
	probeMACs  map[probeSource]uint64
	remembered map[servedAddress][]netip.Addr
}

// A checked is a VIP that has a health check, with the datapaths that rightly serve it.
type checked struct {
	*expect.VIP
	on []vip.Verified
	// probes has one for each backend whose mapping can be read.
	probes []probe
}

// A probe is how one backend is checked.
type probe struct {
	backend netip.AddrPort
	// port is the one that the mapping calls portName, or nil.
	portName string
	port     *topology.Port
	source   netip.Addr
	// offline is set if its probes fail, and disabled if its port is, so that it gets none.
	offline, disabled bool
}

func run(pass *analysis.Pass) analysis.Result {
	c := &checker{Pass: pass}
	for _, v := range c.checkedVIPs() {
		c.reportOffline(v, c.reportWrongPorts(v))
		c.reportTakenSources(v)
		c.reportAffinity(v)
	}
	return c.result
}

func (c *checker) checkedVIPs() (all []*checked) {
	byVIP := map[*expect.VIP]*checked{}
	for _, on := range analysis.Own[[]vip.Verified](c.Pass) {
		v := on.VIP
		if !v.HealthChecked || !c.Target.Has(v) {
			continue
		}
		if byVIP[v] == nil {
			byVIP[v] = &checked{VIP: v, probes: c.probesOf(v)}
			all = append(all, byVIP[v])
		}
		byVIP[v].on = append(byVIP[v].on, on)
	}
	return all
}

func (c *checker) probesOf(v *expect.VIP) (probes []probe) {
	reasons := make(map[netip.AddrPort]string, len(v.LeftOut))
	for _, left := range v.LeftOut {
		reasons[left.Backend] = left.Reason
	}
	for _, backend := range endpoint.Sorted(v.Backends) {
		if reasons[backend] == expect.Unmapped {
			continue // the config check's
		}
		name, source := parseMapping(v.Mapping(backend))
		probes = append(probes, probe{
			backend: backend, portName: name, port: c.Topology().Ports[name], source: source,
			offline:  reasons[backend] == "offline" || reasons[backend] == "error",
			disabled: reasons[backend] == expect.PortDisabled,
		})
	}
	return probes
}

// parseMapping reads PORT:SOURCE, which a zone may follow. The source is not valid if it is no address.
func parseMapping(mapping string) (port string, source netip.Addr) {
	port, rest, _ := strings.Cut(mapping, ":")
	text, _, _ := strings.Cut(rest, ":")
	if inner, bracketed := strings.CutPrefix(rest, "["); bracketed {
		text, _, _ = strings.Cut(inner, "]")
	}
	source, _ = netip.ParseAddr(text)
	return port, source
}

func (c *checker) warn(v *checked, kind report.Kind, message string, remedy report.Remedy) {
	c.result.Add(report.Finding{
		Kind: kind, Severity: report.Warning, Layer: report.Northbound, Subject: v.Subject(nil),
		Message: message, Remedy: remedy.For(v.LB),
	})
}

// reportOffline warns of a VIP whose backends all fail their health check, and of a probe that no
// backend could pass. If explained, another finding already says why backends are left out.
func (c *checker) reportOffline(v *checked, explained bool) {
	var offline []netip.AddrPort
	var hopeless []string
	var remedy report.Remedy
	message := "every backend is offline by its health check"
	for _, p := range v.probes {
		if p.disabled {
			offline, message = append(offline, p.backend), "every backend's port is disabled, or it fails its health check"
		}
		if !p.offline {
			continue
		}
		offline = append(offline, p.backend)
		if why, cure := p.hopeless(v.Protocol()); why != "" {
			hopeless, remedy = append(hopeless, why), cure
		}
	}

	f := report.Finding{
		Kind: report.BackendUnreachable, Severity: report.Warning, Subject: v.Subject(nil),
		Message: message, Remedy: report.LookAtBackends,
	}
	switch allOffline := len(offline) > 0 && len(v.Listed) == 0; {
	case allOffline && !explained:
		f.Want = endpoint.Strings(offline)
	case hopeless == nil:
		return
	default:
		f.Kind, f.Message = report.SuspectConfig, "a backend is offline by its health check"
	}
	if hopeless != nil {
		f.Message += "; " + plaintext.List(hopeless, mostNamed)
		f.Layer, f.Remedy = report.Northbound, remedy.For(v.LB)
	}
	c.result.Add(f)
}

// hopeless says why a working backend could not pass p, or returns "". A UDP probe needs no answer.
func (p probe) hopeless(protocol string) (why string, _ report.Remedy) {
	if p.port == nil || protocol != "tcp" {
		return "", report.Remedy{}
	}
	backend := endpoint.Format(p.backend)
	switch {
	case p.port.Type == topology.External:
		const format = "the probe of %s cannot work: its port %s is external, so the answer comes in " +
			"by the localnet port, where it is not counted"
		return fmt.Sprintf(format, backend, p.port.Name), report.RemoveHealthCheck
	case p.port.Type == topology.Virtual:
		const format = "the probe of %s cannot work: its port %s is virtual, and has no interface to send it by"
		return fmt.Sprintf(format, backend, p.port.Name), report.RemoveHealthCheck
	case p.answerIsRouted():
		const format = "the probe of %s from %s cannot work: that source is not on the backend's subnet, " +
			"so the answer is routed away"
		return fmt.Sprintf(format, backend, p.source), report.ChangeProbeSource
	}
	return "", report.Remedy{}
}

func (p probe) answerIsRouted() bool {
	segment := p.port.Datapath.Segment
	if !p.source.IsValid() || !segment.OnLink(p.backend.Addr()) {
		return false
	}
	return !slices.ContainsFunc(segment.RouterPorts, func(gateway *topology.Port) bool {
		subnet, ok := gateway.SubnetOf(p.backend.Addr())
		return ok && subnet.Contains(p.source)
	})
}
