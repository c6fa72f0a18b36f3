package ovnsb

import (
	"slices"
	"strings"
)

// An Interface is a port of the integration bridge that names a logical port.
type Interface struct {
	// LogicalPort and Version are external_ids:iface-id and iface-id-ver.
	LogicalPort, Version string
	// Number is the OpenFlow port.
	Number int
}

// Local returns the keys of the datapaths that a chassis must install, in
// order. The interfaces, which may be nil, add ports that ovn-controller
// should have claimed and has not.
//
// Releases differ in how far they follow router ports. This is the least that
// any installs, so a datapath that is listed and absent is a fault.
func (p *Placement) Local(chassis string, interfaces []Interface) []uint64 {
	self := Chassis{Name: chassis}
	if i := slices.IndexFunc(p.Chassis, func(c Chassis) bool { return c.Name == chassis }); i >= 0 {
		self = p.Chassis[i]
	}
	// An interface that was left behind may name the same port as its successor.
	plugged := make(map[string][]Interface, len(interfaces))
	for _, iface := range interfaces {
		plugged[iface.LogicalPort] = append(plugged[iface.LogicalPort], iface)
	}

	var local []uint64
	seen := map[uint64]bool{}
	add := func(key uint64) {
		if !seen[key] {
			seen[key], local = true, append(local, key)
		}
	}
	byName, patches := make(map[string]*Port, len(p.Ports)), map[uint64][]*Port{}
	for i := range p.Ports {
		port := &p.Ports[i]
		byName[port.Name] = port
		if port.Type == "patch" {
			patches[port.Datapath] = append(patches[port.Datapath], port)
		}
		if port.belongsOn(self, plugged[port.Name]) {
			add(port.Datapath)
		}
	}

	// Either end of a distributed gateway port is crossed only by its gateways.
	open := func(port *Port) bool {
		redirect := byName[port.Options["chassis-redirect-port"]]
		return redirect == nil || slices.Contains(redirect.Gateways, chassis)
	}
	for i := 0; i < len(local); i++ {
		for _, port := range patches[local[i]] {
			peer := byName[port.Options["peer"]]
			// A gateway router can be a distributed one's peer, and stays on its own chassis.
			if peer == nil || peer.Type == "l3gateway" || !open(peer) {
				continue
			}
			if open(port) || byName[port.Options["chassis-redirect-port"]].Options["always-redirect"] != "true" {
				add(peer.Datapath)
			}
		}
	}
	slices.Sort(local)
	return local
}

// belongsOn reports whether the port makes its datapath local to self.
func (port *Port) belongsOn(self Chassis, plugged []Interface) bool {
	switch port.Type {
	case "l3gateway", "l2gateway":
		return port.Options[port.Type+"-chassis"] == self.Name
	case "chassisredirect", "external":
		return slices.Contains(port.Gateways, self.Name)
	case "", "virtual":
		if slices.Contains(port.Chassis, self.Name) {
			return true
		}
		return port.Type == "" && len(port.Chassis) == 0 && port.mayBindOn(self) && port.fitsAny(plugged)
	}
	return false
}

func (port *Port) mayBindOn(c Chassis) bool {
	requested := port.Options["requested-chassis"]
	return requested == "" || slices.ContainsFunc(strings.Split(requested, ","), func(name string) bool {
		return name == c.Name || name == c.Hostname
	})
}

// fitsAny reports whether ovn-controller takes one of the interfaces that name the port.
func (port *Port) fitsAny(interfaces []Interface) bool {
	version := port.Options["iface-id-ver"]
	return slices.ContainsFunc(interfaces, func(i Interface) bool { return version == "" || version == i.Version })
}
