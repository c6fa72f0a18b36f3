package check

import (
	"slices"
	"strconv"
	"strings"

	"github.com/ovnverify/ovnverify/internal/expect"
	"github.com/ovnverify/ovnverify/internal/ovsdb"
)

// octaviaPart takes the id of a listener, a pool or a member, and picks the VIPs of the listeners that lead to it.
func (p targetParser) octaviaPart(id string) (_ expect.Target, exists bool) {
	if p.Northbound == nil {
		return expect.Target{}, false
	}
	target, ports := expect.Target{}, map[string][]uint16{}
	for _, row := range p.Northbound.Rows("Load_Balancer") {
		if what, listening := findOctaviaPart(row, id); what != "" {
			target.Service, target.Label = row.String("name"), "the "+what+" "+id
			ports[row.UUID] = listening
		}
	}
	target.Only = func(v *expect.VIP) bool { return slices.Contains(ports[v.LB.UUID], v.Addr.Port()) }
	target.Hint = "; no enabled listener of the load balancer " + target.Service + " has members for it"
	return target, target.Label != ""
}

// findOctaviaPart says what id is in a row, and on which ports its listeners are. Octavia's provider writes
// listener_ID=PORT:pool_ID and pool_ID=member_ID_ADDRESS:PORT_SUBNET,..., with ":D" after a disabled one's key.
func findOctaviaPart(row ovsdb.Row, id string) (what string, ports []uint16) {
	pool := ""
	for key, value := range row.Pairs("external_ids") {
		switch key = strings.TrimSuffix(key, ":D"); {
		case key == "listener_"+id:
			what = "listener"
		case key == "pool_"+id:
			what, pool = "pool", key
		case strings.HasPrefix(key, "pool_") && strings.Contains(","+value, ",member_"+id+"_"):
			what, pool = "member", key
		}
	}
	for key, value := range row.Pairs("external_ids") {
		listener, isListener := strings.CutPrefix(strings.TrimSuffix(key, ":D"), "listener_")
		text, itsPool, _ := strings.Cut(value, ":")
		hasPool := pool != "" && itsPool == pool
		leadsThere := listener == id || hasPool
		if port, err := strconv.ParseUint(text, 10, 16); err == nil && isListener && leadsThere {
			ports = append(ports, uint16(port))
		}
	}
	return what, ports
}
