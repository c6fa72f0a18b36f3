package ovnnb

import (
	"fmt"
	"net/netip"
	"strconv"
	"strings"

	"github.com/ovnverify/ovnverify/internal/ovn/template"
)

// A VIP is one entry of a load balancer's vips column.
type VIP struct {
	// Key and Value are the entry as it is written.
	Key, Value string
	// Addr is the VIP; its port is 0 if it has none. It is not valid if Key
	// is not an address, or is a template that has not been expanded.
	Addr netip.AddrPort
	// Backends are in the order written; one that is repeated counts twice.
	Backends []netip.AddrPort
	// HealthChecked is set if backends must be online to be used.
	HealthChecked bool

	// Problem says why ovn-northd refuses the entry, and is empty if it does not.
	Problem string
	// Tolerated is set if some releases serve Backends despite the Problem.
	Tolerated bool
}

// ParseVIP reads an entry of a vips column, such as "10.96.0.1:80" and
// "10.244.0.5:8080,10.244.0.6:8080".
func ParseVIP(key, value string) VIP {
	v := VIP{Key: key, Value: value}
	var ok bool
	v.Addr, ok = parseEndpoint(key)
	if !ok {
		v.Problem = fmt.Sprintf("the VIP %q is not an IP address with an optional port", key)
		return v
	}
	list := strings.TrimSuffix(value, ",")
	if strings.Trim(list, ",") == "" {
		return v
	}
	v.Backends = make([]netip.AddrPort, 0, strings.Count(list, ",")+1)
	tolerated := true
	for text := range strings.SplitSeq(list, ",") {
		backend, problem := v.parseBackend(text)
		if v.Problem == "" {
			v.Problem = problem
		}
		if backend.IsValid() {
			v.Backends = append(v.Backends, backend)
		} else if text != "" {
			tolerated = false
		}
	}
	v.Tolerated = tolerated && v.Problem != ""
	return v
}

// parseBackend returns a valid backend with a problem where releases up to
// 22.09, which paste the list into the logical flow, can use it.
func (v *VIP) parseBackend(text string) (backend netip.AddrPort, problem string) {
	trimmed := strings.TrimSpace(text)
	backend, ok := parseEndpoint(trimmed)
	switch {
	case text == "":
		return backend, "the backend list has an empty item"
	case !ok, backend.Addr().Is4() && trimmed[0] == '[':
		return netip.AddrPort{}, fmt.Sprintf("the backend %q is not an IP address with an optional port", text)
	case backend.Addr().Is4() != v.Addr.Addr().Is4():
		return netip.AddrPort{}, fmt.Sprintf("the backend %q is not in the VIP's address family", text)
	case trimmed != text:
		return backend, fmt.Sprintf("the backend %q has a space beside it", text)
	case backend.Port() == 0 && v.Addr.Port() != 0:
		return backend, fmt.Sprintf("the backend %q has no port, though the VIP has one", text)
	case backend.Port() != 0 && v.Addr.Port() == 0:
		return backend, fmt.Sprintf("the backend %q has a port, though the VIP has none", text)
	}
	return backend, ""
}

// parseEndpoint follows Open vSwitch: text with two colons and no brackets is
// all address, and an empty or zero port is none.
func parseEndpoint(s string) (netip.AddrPort, bool) {
	host, port := s, ""
	if inner, bracketed := strings.CutPrefix(s, "["); bracketed {
		var closed bool
		host, port, closed = strings.Cut(inner, "]")
		noColon := port != "" && port[0] != ':'
		if !closed || noColon {
			return netip.AddrPort{}, false
		}
		port = strings.TrimPrefix(port, ":")
	} else if strings.Count(s, ":") == 1 {
		host, port, _ = strings.Cut(s, ":")
	}
	addr, err := netip.ParseAddr(host)
	var number uint64
	if err == nil && port != "" {
		number, err = strconv.ParseUint(port, 10, 16)
	}
	if err != nil || addr.Zone() != "" {
		return netip.AddrPort{}, false
	}
	return netip.AddrPortFrom(addr, uint16(number)), true
}

// Expand returns v as a chassis with these variables sees it; Key and Value
// stay as written. If a variable has no value, that chassis installs nothing
// for v, and undefined names it. A VIP that is no template is returned as is.
func (lb *LoadBalancer) Expand(v VIP, variables map[string]string) (expanded VIP, undefined string) {
	if !lb.Template {
		return v, ""
	}
	address, port, _ := strings.Cut(v.Key, ":")
	if strings.Contains(port, ":") || address == "" {
		v.Problem = fmt.Sprintf("the template VIP %q is not ^ADDRESS with an optional port", v.Key)
		return v, ""
	}
	key, undefined := template.Substitute("["+address+"]:"+port, variables)
	if undefined != "" {
		return v, undefined
	}
	value, undefined := template.Substitute(v.Value, variables)
	expanded = ParseVIP(key, value)
	expanded.Key, expanded.Value = v.Key, v.Value
	switch {
	case expanded.Addr.IsValid() && expanded.Addr.Addr().Is6() != lb.TemplateIPv6:
		expanded.Problem = fmt.Sprintf("the template VIP %s is not in the family that options:address-family names",
			expanded.Addr.Addr())
		expanded.Tolerated = false
	case expanded.Tolerated && !strings.Contains(strings.TrimSuffix(value, ","), ",,") &&
		ParseVIP(key, literals(v.Value)).Problem == "":
		// northd never sees a variable's value, and ovn-controller is lenient.
		expanded.Problem, expanded.Tolerated = "", false
	}
	return expanded, undefined
}

// literals returns the items of a backend list that hold no variable.
func literals(list string) string {
	var kept []string
	for item := range strings.SplitSeq(list, ",") {
		if !strings.Contains(item, "^") {
			kept = append(kept, item)
		}
	}
	return strings.Join(kept, ",")
}
