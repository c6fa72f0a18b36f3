package check

import (
	"slices"

	"github.com/ovnverify/ovnverify/internal/expect"
)

// octaviaPart takes the id of a listener, a pool or a member, and picks the VIPs of the listeners that lead to it.
func (p targetParser) octaviaPart(id string) (_ expect.Target, exists bool) {
	if p.Northbound == nil {
		return expect.Target{}, false
	}
	target, ports := expect.Target{}, map[string][]uint16{}
	for _, row := range p.Northbound.Rows("Load_Balancer") {
		if what, listening := findOctaviaPart(expect.ReadOctavia(row), id); what != "" {
			target.Service, target.Label = row.String("name"), "the "+what+" "+id
			ports[row.UUID] = listening
		}
	}
	target.Only = func(v *expect.VIP) bool { return slices.Contains(ports[v.LB.UUID], v.Addr.Port()) }
	target.Hint = "; no enabled listener of the load balancer " + target.Service + " has members for it"
	return target, target.Label != ""
}

// findOctaviaPart says what id is in a load balancer, which may be nil, and on which ports its listeners are.
func findOctaviaPart(lb *expect.Octavia, id string) (what string, ports []uint16) {
	if lb == nil {
		return "", nil
	}
	var pool *expect.Pool
	for _, p := range lb.Pools {
		if p.ID == id {
			what, pool = "pool", p
		} else if slices.ContainsFunc(p.Members, func(m expect.Member) bool { return m.ID == id }) {
			what, pool = "member", p
		}
	}
	for _, l := range lb.Listeners {
		if l.ID == id {
			return "listener", []uint16{l.Port}
		}
		if pool != nil && l.Pool == pool {
			ports = append(ports, l.Port)
		}
	}
	return what, ports
}
