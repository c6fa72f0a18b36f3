package delivery

import "slices"

// A segment is one broadcast domain: a switch, and those that switch-to-switch
// ports join to it. A router is a segment by itself.
type segment struct {
	members []*datapath
	// routerPorts are the routers' ends of the links to it.
	routerPorts []*port
	// open is set if an address on it may have no port.
	open bool
}

// findSegment gives d its segment, and the same to the switches that are joined to it.
func (d *datapath) findSegment() {
	if d.segment != nil {
		return
	}
	s := &segment{members: []*datapath{d}}
	d.segment = s
	for i := 0; i < len(s.members); i++ {
		member := s.members[i]
		s.open = s.open || slices.ContainsFunc(member.ports, (*port).hidesAddresses)
		for _, link := range member.links {
			switch next := link.peer.datapath; {
			case next.Router:
				s.routerPorts = append(s.routerPorts, link.peer)
			case !d.Router && next.segment == nil:
				next.segment, s.members = s, append(s.members, next)
			}
		}
	}
}

// hidesAddresses reports whether hosts that no database lists may be behind p.
func (p *port) hidesAddresses() bool {
	switch p.kind {
	case localnetPort, "l2gateway", "vtep":
		return true
	case patchPort, l3GatewayPort, redirectPort:
		return false
	}
	return slices.Contains(p.row.Strings("mac"), "unknown")
}

func (s *segment) anyPort(fits func(*port) bool) bool {
	return slices.ContainsFunc(s.members, func(d *datapath) bool { return slices.ContainsFunc(d.ports, fits) })
}

// hasRouter reports whether a router has a port on the segment.
func (s *segment) hasRouter(router *datapath) bool {
	return slices.ContainsFunc(s.routerPorts, func(p *port) bool { return p.datapath == router })
}
