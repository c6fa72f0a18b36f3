package expect

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/ovnverify/ovnverify/ovnsb"
)

// A LeftOut is a backend that should have no bucket.
type LeftOut struct {
	Backend netip.AddrPort
	Reason  string
}

// Unmapped is the reason for a backend without a usable port mapping.
const Unmapped = "unmapped"

// PortDisabled is the reason for one that a health check leaves out without a probe.
const PortDisabled = "port disabled"

// health is what the southbound database knows of backends.
type health struct {
	status map[ovnsb.Monitor]string // by a monitor without its status
	ports  map[string][]string      // where each is bound
}

func newHealth(p *ovnsb.Placement) health {
	h := health{make(map[ovnsb.Monitor]string, len(p.Monitors)), make(map[string][]string, len(p.Ports))}
	for _, m := range p.Monitors {
		status := m.Status
		m.Status = ""
		h.status[m] = status
	}
	for _, port := range p.Ports {
		h.ports[port.Name] = port.Chassis
	}
	return h
}

func (v *VIP) applyHealth(h health) {
	all := v.Usable
	v.Usable = nil
	for _, backend := range all {
		port, mapped := v.LB.Ports[backend.Addr()]
		status, monitored := h.status[ovnsb.Monitor{Backend: backend, Protocol: v.Protocol(), LogicalPort: port.Name}]
		_, portExists := h.ports[port.Name]
		var reason string
		switch {
		case !mapped, !monitored && portExists && !v.plainlyMapped(backend):
			reason = Unmapped
		case port.Disabled:
			reason = PortDisabled
		case !monitored && !portExists:
			reason = "port unknown"
		case status != "" && status != "online": // one that was not probed yet counts as up
			v.LeftOut = append(v.LeftOut, LeftOut{backend, status})
			continue
		default:
			v.Usable = append(v.Usable, backend)
			continue
		}
		v.LeftOut = append(v.LeftOut, LeftOut{backend, reason})
		v.Unmonitored = append(v.Unmonitored, backend)
	}
	v.Listed = v.Usable
}

// Mapping returns a backend's entry in ip_port_mappings, as it is written.
func (v *VIP) Mapping(backend netip.AddrPort) string {
	if backend.Addr().Is6() {
		return v.LB.Mappings["["+backend.Addr().String()+"]"]
	}
	return v.LB.Mappings[backend.Addr().String()]
}

// plainlyMapped reports whether every release reads a backend's mapping. Old
// ones refuse a zone, and new ones an IPv6 source without brackets.
func (v *VIP) plainlyMapped(backend netip.AddrPort) bool {
	_, source, _ := strings.Cut(v.Mapping(backend), ":")
	return !strings.Contains(source, ":") || strings.HasSuffix(source, "]")
}

// distribute keeps the backends whose ports are on a chassis.
func (v *VIP) distribute(h health, chassis string) {
	all := v.Usable
	v.Usable, v.Listed = nil, nil
	v.Distributed, v.Unmonitored = true, nil
	for _, backend := range all {
		port := v.LB.Ports[backend.Addr()].Name
		if bare := v.Mapping(backend); port == "" && !strings.Contains(bare, ":") {
			port = bare
		}
		if port == "" {
			v.LeftOut = append(v.LeftOut, LeftOut{backend, Unmapped})
			continue
		}
		v.Listed = append(v.Listed, backend)
		if slices.Contains(h.ports[port], chassis) {
			v.Usable = append(v.Usable, backend)
		} else {
			v.LeftOut = append(v.LeftOut, LeftOut{backend, "on another node"})
		}
	}
}
