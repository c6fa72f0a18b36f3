package audit

import (
	"strconv"

	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/ovn/match"
	"github.com/ovnverify/ovnverify/internal/topology"
)

// anyPort stands for an OpenFlow port whose number is not known.
const anyPort = 0

// ofports returns the interfaces for which p must have flows. Without the
// node's own database it trusts the binding, and returns [anyPort].
func (sb *southbound) ofports(p *topology.Port) []uint16 {
	if p.Parent != nil && p.Tag() > 0 && p.Chassis == sb.Self && p.Parent.Chassis == sb.Self {
		p = p.Parent
	}
	switch {
	case sb.presumedPlugged[p]:
		return []uint16{anyPort}
	case p.Type == topology.L2Gateway && p.Chassis != sb.Self:
		return nil
	case p.Type == topology.Localnet || sb.MayClaim(p):
		return p.OFPorts
	}
	return nil
}

// inferInterfaces stands in for the node's own database. A VIF's binding shows that it is plugged in. Ports
// that are bound nowhere show it by their flows: only a plugged one has an input or an output.
func (sb *southbound) inferInterfaces(bridge *openflow.Bridge) {
	local := map[uint64]bool{}
	for f := range bridge.Flows() {
		if f.Table == 0 || len(exits(f)) > 0 {
			local[f.Cookie] = true
		}
	}
	sb.presumedPlugged = map[*topology.Port]bool{}
	for _, p := range sb.Ports {
		switch p.Type {
		case topology.VIF:
			sb.presumedPlugged[p] = p.Chassis == sb.Self && !p.IsContainer()
		case topology.Localnet, topology.Localport:
			sb.presumedPlugged[p] = local[p.Cookie]
		}
	}
}

// isLocal reports whether every release installs the logical flows that are for p alone.
func (sb *southbound) isLocal(p *topology.Port) bool {
	switch p.Type {
	case topology.Patch:
		return true
	case topology.L3Gateway, topology.Redirect:
		return p.Chassis == sb.Self
	case topology.VIF:
		return p.Chassis == sb.Self && len(sb.ofports(p)) > 0
	case topology.Localnet:
		return len(sb.ofports(p)) > 0
	}
	return false
}

// A scope resolves names as ovn-controller does, in one pipeline of a datapath.
type scope struct {
	sb       *southbound
	datapath *topology.Datapath
	egress   bool
}

// Port knows that a switch gets flows only for local ports on the side that
// its pipeline faces, and that a port group has only its local members.
func (s *scope) Port(symbol, name string, grouped bool) (uint32, match.Presence) {
	if name == "none" {
		return 0, match.Present
	}
	key, isMulticast := s.sb.multicast[multicastGroup{s.datapath, name}]
	local := false
	if p := s.sb.Ports[name]; p != nil && p.Datapath == s.datapath {
		key, local = uint32(p.Key), s.sb.isLocal(p)
	} else if !isMulticast {
		return 0, match.Absent
	}
	facesPort := !s.datapath.Router && s.egress == (symbol == "outport")
	onlyLocal := grouped || facesPort
	if onlyLocal && !local {
		return key, match.Possible
	}
	return key, match.Present
}

func (s *scope) PortGroup(name string) ([]string, bool) {
	ports, ok := s.sb.portGroups[strconv.FormatUint(s.datapath.Key, 10)+"_"+name]
	return ports, ok
}

// Resident leaves a standby open: it goes by BFD, which the binding can lag.
func (s *scope) Resident(name string) match.Presence {
	switch p := s.sb.Ports[name]; {
	case p == nil:
		return match.Absent
	case p.Chassis == s.sb.Self:
		return match.Present
	case p.Standby:
		return match.Possible
	}
	return match.Absent
}
