package config

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/ovnverify/ovnverify/internal/endpoint"
	"github.com/ovnverify/ovnverify/internal/expect"
	"github.com/ovnverify/ovnverify/internal/plaintext"
	"github.com/ovnverify/ovnverify/internal/report"
)

func (l *linter) lintSuspect(v *expect.VIP) {
	suspect := func(message string, remedy report.Remedy) {
		l.warn(report.SuspectConfig, v.Subject(nil), message, remedy)
	}
	if v.Tolerated {
		suspect(v.Problem+", which OVN refuses from 22.12 on", report.CorrectEntry(v))
	}
	var unmapped []string
	for _, left := range v.LeftOut {
		if mapping := v.Mapping(left.Backend); left.Reason == expect.Unmapped && mapping != "" {
			unmapped = append(unmapped, fmt.Sprintf("%s (ovn-northd refuses %q)", endpoint.Format(left.Backend), mapping))
		} else if left.Reason == expect.Unmapped {
			unmapped = append(unmapped, endpoint.Format(left.Backend))
		}
	}
	switch {
	case len(unmapped) > 0 && v.HealthChecked:
		suspect("the VIP has a health check, but no port mapping for "+plaintext.List(unmapped, 3)+
			", so OVN cannot probe it", report.AddPortMapping.For(v.LB))
	case len(unmapped) > 0:
		suspect("the load balancer is distributed, but has no port mapping for "+
			plaintext.List(unmapped, 3)+", so no node uses it",
			report.LookAtPortMappings)
	}
	if v.LB.Template {
		l.lintTemplate(v, suspect)
	}
	if !v.Addr.Addr().Is6() {
		return
	}
	if hashesOnlyIPv4(v.LB.SelectionFields) {
		suspect("selection_fields hashes IPv4 addresses, which this IPv6 VIP's packets do not have",
			report.HashIPv6.For(v.LB))
	}
	if meant, ok := withForgottenBrackets(v.Key); ok && v.Addr.Port() == 0 && backendsForgotBrackets(v.Value) {
		suspect(fmt.Sprintf("%s is read as an address without a port", v.Key), report.AddBrackets(meant))
	}
}

// hashesOnlyIPv4 reports whether IPv4 addresses are all that would spread connections.
// OpenStack hashes them for IPv6 too, but with the client's port.
func hashesOnlyIPv4(fields []string) bool {
	if slices.Contains(fields, "tp_src") || slices.Contains(fields, "ipv6_src") {
		return false
	}
	return slices.ContainsFunc(fields, func(field string) bool {
		side, ok := strings.CutPrefix(field, "ip_")
		return ok && !slices.Contains(fields, "ipv6_"+side)
	})
}

// withForgottenBrackets reads "fd00::1:80" as [fd00::1]:80. Ports below 20
// are hardly used, and addresses that end so are common.
func withForgottenBrackets(text string) (netip.AddrPort, bool) {
	const lowestLikelyPort = 20
	at := strings.LastIndexByte(text, ':')
	meant, err := netip.ParseAddrPort("[" + text[:max(at, 0)] + "]" + text[max(at, 0):])
	return meant, err == nil && meant.Port() >= lowestLikelyPort
}

func backendsForgotBrackets(list string) bool {
	for backend := range strings.SplitSeq(list, ",") {
		if _, ok := withForgottenBrackets(backend); !ok && backend != "" {
			return false
		}
	}
	return true
}

func (l *linter) lintTemplate(v *expect.VIP, suspect func(message string, remedy report.Remedy)) {
	switch {
	case v.Undefined != "":
		if l.Registered && !l.isSpareAddress(v) {
			suspect(fmt.Sprintf("the template variable %s has no value on this node, so the VIP serves nothing here", v.Undefined),
				report.DefineVariable.For(v.LB))
		}
	case v.LB.Affinity && strings.Contains(v.Key+v.Value, "^"):
		suspect("session affinity does not work for a template: ovn-controller cannot parse the action that would remember a client",
			report.DropTemplateOrAffinity.For(v.LB))
	}
	if v.LB.Event && !v.LB.Reject && v.Value == "" && v.Undefined == "" && strings.Contains(v.Key, "^") && !l.raisesEvent[v.Subject(nil)] {
		suspect("its empty-backends event never fires, so connections will not wake an idled Service: ovn-controller cannot parse the action for a template",
			report.DropTemplate.For(v.LB))
	}
}

// isSpareAddress reports whether v only serves other nodes. ovn-kubernetes gives
// a NodePort as many VIPs as the node with the most addresses needs.
func (l *linter) isSpareAddress(v *expect.VIP) bool {
	if !v.Absent() || !slices.ContainsFunc(l.VIPs[v.LB], func(other *expect.VIP) bool { return !other.Absent() }) {
		return false
	}
	for _, variables := range l.Intent.Variables {
		if _, ok := variables[v.Undefined]; ok {
			return true
		}
	}
	return false
}
