package audit

import (
	"slices"
	"strconv"
	"strings"

	"github.com/ovnverify/ovnverify/internal/ovn/match"
	"github.com/ovnverify/ovnverify/internal/ovsdb"
)

// A port is a row of Port_Binding, with what this node has of it.
type port struct {
	row        ovsdb.Row
	name, kind string
	datapath   *datapath
	key        uint32
	// boundHere is set if this is its main chassis, and standby if this chassis
	// may take it over or share it.
	boundHere, standby bool
	// ofports are those of its interfaces. They are [anyPort] if it has to have
	// one, but the evidence lacks the node's own database.
	ofports []uint16
	// unclaimed is set if it is plugged in here, and bound nowhere.
	unclaimed bool
}

// anyPort stands for an OpenFlow port whose number is not known.
const anyPort = 0

func (p *port) option(name string) string { return p.row.Get("options", name) }

// here reports whether every release installs the logical flows that are for p alone.
func (p *port) here() bool {
	switch p.kind {
	case "patch":
		return true
	case "l3gateway", "chassisredirect":
		return p.boundHere
	case "":
		return p.boundHere && len(p.ofports) > 0
	case "localnet":
		return len(p.ofports) > 0
	}
	return false
}

func (sb *southbound) readPorts() {
	haChassis, standby := sb.ByUUID("HA_Chassis"), map[string]bool{}
	for _, row := range sb.Rows("HA_Chassis_Group") {
		standby[row.UUID] = slices.ContainsFunc(row.Strings("ha_chassis"), func(uuid string) bool {
			return slices.Contains(haChassis[uuid].Strings("chassis"), sb.self.UUID)
		})
	}
	sb.ports = make(map[string]*port, len(sb.Rows("Port_Binding")))
	for _, row := range sb.Rows("Port_Binding") {
		dp := sb.byUUID[row.String("datapath")]
		if dp == nil {
			continue
		}
		p := &port{
			row: row, name: row.String("logical_port"), kind: row.String("type"), datapath: dp, key: uint32(row.Int("tunnel_key")),
			boundHere: slices.Contains(row.Strings("chassis"), sb.self.UUID),
			standby:   standby[row.String("ha_chassis_group")] || slices.Contains(row.Strings("additional_chassis"), sb.self.UUID),
		}
		sb.ports[p.name], dp.portByKey[p.key], dp.ports = p, p, append(dp.ports, p)
		if p.kind == "mirror" {
			sb.mirrors = append(sb.mirrors, p)
		}
	}
}

// mayBindHere reports whether nothing asks for p to be on another chassis.
func (sb *southbound) mayBindHere(p *port) bool {
	main, _, _ := strings.Cut(p.option("requested-chassis"), ",")
	return main == "" || main == sb.self.String("name") || main == sb.self.String("hostname")
}

// peer returns the other end of a patch, if both ends agree.
func (sb *southbound) peer(p *port) *port {
	peer := sb.ports[p.option("peer")]
	if peer == nil || peer.kind != p.kind || peer.option("peer") != p.name {
		return nil
	}
	return peer
}

// A scope resolves names as ovn-controller does, in one pipeline of a datapath.
type scope struct {
	sb       *southbound
	datapath *datapath
	egress   bool
}

// Port knows that a switch gets flows only for local ports on the side that
// its pipeline faces, and that a port group has only its local members.
func (s *scope) Port(symbol, name string, grouped bool) (uint32, match.Presence) {
	if name == "none" {
		return 0, match.Present
	}
	key, isMulticast := s.datapath.multicast[name]
	here := false
	if p := s.sb.ports[name]; p != nil && p.datapath == s.datapath {
		key, here = p.key, p.here()
	} else if !isMulticast {
		return 0, match.Absent
	}
	if onlyLocal := grouped || !s.datapath.router && s.egress == (symbol == "outport"); onlyLocal && !here {
		return key, match.Possible
	}
	return key, match.Present
}

func (s *scope) PortGroup(name string) ([]string, bool) {
	ports, ok := s.sb.portGroups[strconv.FormatUint(s.datapath.key, 10)+"_"+name]
	return ports, ok
}

// Resident leaves a standby open: it goes by BFD, which the binding can lag.
func (s *scope) Resident(name string) match.Presence {
	switch p := s.sb.ports[name]; {
	case p == nil:
		return match.Absent
	case p.boundHere:
		return match.Present
	case p.standby:
		return match.Possible
	}
	return match.Absent
}
