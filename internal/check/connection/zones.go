// Package connection judges a node's tracked connections: those that are tied to
// what is no longer a backend, and the limits that keep new ones from being made.
package connection

import (
	"fmt"
	"net/netip"
	"strings"
	"sync"

	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/expect"
	"github.com/ovnverify/ovnverify/internal/ovn/ovnflow"
	"github.com/ovnverify/ovnverify/internal/report"
	"github.com/ovnverify/ovnverify/internal/topology"
)

// A zone is a conntrack zone's place in the network. The zero value is one that is not OVN's.
type zone struct {
	// datapath and network are two views of its switch or router.
	datapath *expect.Datapath
	network  *topology.Datapath
	// port is nil for the datapath's own zones.
	port *topology.Port
}

// zones finds them only when one is asked for, which on most nodes is never.
type zones struct {
	all      func() map[uint16]zone
	platform func() string
}

func newZones(node *expect.Node) zones {
	return zones{sync.OnceValue(func() map[uint16]zone { return findZones(node) }), sync.OnceValue(node.Platform)}
}

func findZones(node *expect.Node) map[uint16]zone {
	if node.Bridge == nil || node.Southbound == nil {
		return nil
	}
	local := map[uint64]*expect.Datapath{}
	for _, dp := range node.Datapaths {
		local[dp.Key] = dp
	}
	found := map[uint16]zone{}
	for number, owner := range ovnflow.Zones(node.Bridge) {
		z := zone{datapath: local[owner.Datapath], network: node.Topology().ByKey[owner.Datapath]}
		if z.network != nil && owner.Port != 0 {
			z.port = z.network.PortByKey[owner.Port]
		}
		found[number] = z
	}
	return found
}

// ZoneOf returns the conntrack zone of a local port.
func ZoneOf(e *evidence.Evidence, port *topology.Port) (number uint16, ok bool) {
	for number, owner := range ovnflow.Zones(e.Bridge) {
		if owner == (ovnflow.ZoneOwner{Datapath: port.Datapath.Key, Port: port.Key}) {
			return number, true
		}
	}
	return 0, false
}

// Concerns reports whether a finding is about the table, or about the zone of a client's port, which may be nil.
func Concerns(e *evidence.Evidence, f *report.Finding, client *topology.Port) bool {
	switch {
	case f.Kind != report.ConntrackFull && f.Kind != report.ConnectionStale:
		return false
	case f.Key == tableKey:
		return true
	case client == nil:
		return false
	}
	zone, ok := ZoneOf(e, client)
	return ok && strings.HasPrefix(f.Key+" ", zoneKey(zone)+" ")
}

// A finding's key begins with one of these.
const tableKey = "table"

func zoneKey(zone uint16) string { return fmt.Sprint("zone ", zone) }

func (zs zones) of(number uint16) zone { return zs.all()[number] }

// isClients reports whether only one pod or machine starts connections in z.
func (z zone) isClients() bool { return z.port != nil && z.port.Type == topology.VIF }

func (z zone) startsAt(client netip.Addr) bool {
	if !z.isClients() {
		return false
	}
	_, has := z.port.MACOf(client)
	return has
}

// owner names what a zone is for, or returns "".
func (zs zones) owner(z zone) string {
	switch {
	case z.port != nil:
		return zs.name(z.port)
	case z.network != nil:
		return "the " + z.network.String()
	}
	return ""
}

func (zs zones) name(port *topology.Port) string {
	isWorkload := port.Type == topology.VIF || port.Type == topology.Remote
	if pod := evidence.PodOf(port.Name); pod != "" && isWorkload && evidence.IsKubernetes(zs.platform()) {
		return "the pod " + pod
	}
	return "the port " + port.Name
}
