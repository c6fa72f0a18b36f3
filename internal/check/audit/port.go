package audit

import (
	"strconv"

	"github.com/ovnverify/ovnverify/internal/ovn/match"
	"github.com/ovnverify/ovnverify/internal/topology"
)

// anyPort stands for an OpenFlow port whose number is not known.
const anyPort = 0

// ofports returns the interfaces for which p must have flows. Without the
// node's own database it trusts the binding, and returns [anyPort].
func (sb *southbound) ofports(p *topology.Port) []uint16 {
	boundHere := p.Chassis == sb.Self
	switch {
	case !sb.knowsInterfaces && p.Type == topology.VIF && boundHere && !p.IsContainer():
		return []uint16{anyPort}
	case p.Parent != nil && p.Tag() > 0 && boundHere && p.Parent.Chassis == sb.Self:
		p = p.Parent
	}
	claimable := p.Type != topology.L2Gateway && sb.MayClaim(p)
	if claimable || p.Type == topology.Localnet {
		return p.OFPorts
	}
	return nil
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
		return len(p.OFPorts) > 0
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
