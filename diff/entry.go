package diff

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/ovnverify/ovnverify/ovnnb"
	"github.com/ovnverify/ovnverify/ovnsb"
)

// An entry is one VIP of one load balancer, resolved for this chassis.
type entry struct {
	ovnnb.VIP
	lb  *ovnnb.LoadBalancer
	key vipKey
	// undefined is a template variable that has no value here.
	undefined string
	// usable are the backends that the group should have, in order.
	usable []netip.AddrPort
	// listed are those that the logical flow should have: more, if distributed.
	listed  []netip.AddrPort
	leftOut []LeftOut
	// distributed is set if each chassis uses only its own backends.
	distributed bool
	// unmonitored are the left-out backends that 22.06.0 and before keep.
	unmonitored []netip.AddrPort
	// local is set if a datapath of this chassis has the load balancer.
	local, attached bool
	counted         bool
}

func (e *entry) protocol() string { return string(cmp.Or(e.lb.Protocol, ovnnb.TCP)) }

// refused reports whether no release serves e.
func (e *entry) refused() bool { return e.Problem != "" && !e.Tolerated }

// absent reports whether e is a template whose VIP does not exist here.
func (e *entry) absent() bool { return e.undefined != "" && !e.Addr.IsValid() }

// withUnmonitored is the other outcome that releases permit for e.
func (e *entry) withUnmonitored() []netip.AddrPort {
	return sorted(slices.Concat(e.listed, e.unmonitored))
}

func (e *entry) subject(s *site) Subject {
	subject := s.subject()
	subject.Protocol, subject.VIP = e.protocol(), e.Key
	if e.Addr.IsValid() {
		subject.VIP = endpoint(e.Addr)
	}
	subject.LoadBalancer, subject.LoadBalancerUUID = e.lb.Name, e.lb.UUID
	subject.Service, subject.OctaviaID = e.lb.Service, e.lb.OctaviaID
	return subject
}

// hashFields spells selection fields as a group does, in order.
func hashFields(fields []string, protocol string) []string {
	if len(fields) == 0 {
		return nil
	}
	spelled := make([]string, len(fields))
	for i, field := range fields {
		spelled[i] = strings.Replace(field, "tp_", protocol+"_", 1)
	}
	slices.Sort(spelled)
	return spelled
}

// health is what the southbound database knows of backends.
type health struct {
	known  bool
	status map[ovnsb.Monitor]string // by a monitor without its status
	ports  map[string][]string      // where each is bound
}

func newHealth(p *ovnsb.Placement) health {
	if p == nil {
		return health{}
	}
	h := health{true, make(map[ovnsb.Monitor]string, len(p.Monitors)), make(map[string][]string, len(p.Ports))}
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

func newEntry(lb *ovnnb.LoadBalancer, v ovnnb.VIP, variables map[string]string, h health) *entry {
	e := &entry{lb: lb}
	if e.VIP, e.undefined = lb.Expand(v, variables); e.undefined != "" {
		e.Backends, e.Problem = nil, "" // ovn-controller skips the whole flow
	}
	e.key = newKey(e.Addr, protocolNumber(e.protocol()))
	e.usable = sorted(e.Backends)
	if e.HealthChecked && h.known {
		e.applyHealth(h)
	}
	e.listed = e.usable
	return e
}

const reasonUnmapped = "unmapped"

func (e *entry) applyHealth(h health) {
	all := e.usable
	e.usable = nil
	for _, backend := range all {
		port, mapped := e.lb.Ports[backend.Addr()]
		status, monitored := h.status[ovnsb.Monitor{Backend: backend, Protocol: e.protocol(), LogicalPort: port.Name}]
		_, portExists := h.ports[port.Name]
		var reason string
		switch {
		case !mapped, !monitored && portExists && !e.plainlyMapped(backend):
			reason = reasonUnmapped
		case port.Disabled:
			reason = "port disabled"
		case !monitored && !portExists:
			reason = "port unknown"
		case status != "" && status != "online": // one that was not probed yet counts as up
			e.leftOut = append(e.leftOut, LeftOut{backend, status})
			continue
		default:
			e.usable = append(e.usable, backend)
			continue
		}
		e.leftOut = append(e.leftOut, LeftOut{backend, reason})
		e.unmonitored = append(e.unmonitored, backend)
	}
}

// mapping returns a backend's entry in ip_port_mappings, as it is written.
func (e *entry) mapping(backend netip.AddrPort) string {
	if backend.Addr().Is6() {
		return e.lb.Mappings["["+backend.Addr().String()+"]"]
	}
	return e.lb.Mappings[backend.Addr().String()]
}

// plainlyMapped reports whether every release reads a backend's mapping. Old
// ones refuse a zone, and new ones an IPv6 source without brackets.
func (e *entry) plainlyMapped(backend netip.AddrPort) bool {
	_, source, _ := strings.Cut(e.mapping(backend), ":")
	return !strings.Contains(source, ":") || strings.HasSuffix(source, "]")
}

// distribute keeps the backends whose ports are on a chassis.
func (e *entry) distribute(h health, chassis string) {
	all := e.usable
	e.distributed, e.usable, e.listed, e.unmonitored = true, nil, nil, nil
	for _, backend := range all {
		port := e.lb.Ports[backend.Addr()].Name
		if bare := e.mapping(backend); port == "" && !strings.Contains(bare, ":") {
			port = bare
		}
		if port == "" {
			e.leftOut = append(e.leftOut, LeftOut{backend, reasonUnmapped})
			continue
		}
		e.listed = append(e.listed, backend)
		if slices.Contains(h.ports[port], chassis) {
			e.usable = append(e.usable, backend)
		} else {
			e.leftOut = append(e.leftOut, LeftOut{backend, "on another node"})
		}
	}
}

// owner names e's load balancer, and its Service if it has one.
func (e *entry) owner() string {
	if e.lb.Service != "" {
		return fmt.Sprintf("%s (%q)", e.lb.Service, e.lb.Name)
	}
	return strconv.Quote(e.lb.Name)
}
