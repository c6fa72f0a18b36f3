package sample

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/evidence/localdb"
	"github.com/ovnverify/ovnverify/internal/ovn/portaddr"
	"github.com/ovnverify/ovnverify/internal/ovsdb/tables"
	"github.com/ovnverify/ovnverify/ovnnb"
)

// Network is like Node, for tests that go from port to port. It makes the
// databases' rows, and a bridge with both pipelines. A line is one of:
//
//	chassis NAME [COLUMN=VALUE...]                (node1 is there already)
//	switch NAME | router NAME
//	port DATAPATH NAME [COLUMN=VALUE...]          (a Port_Binding; see row for sets and maps)
//	pod SWITCH NAME OFPORT "MAC IP"               (a port that is bound and plugged in here)
//	link DATAPATH DATAPATH ["MAC NETWORK"]        (the patch ports A-B, which has the address, and B-A; B answers ARP)
//	set PORT|CHASSIS COLUMN=VALUE...              (changes a row; a chassis is given by its name)
//	interface NAME OFPORT [EXTERNAL-ID=VALUE...]  (or type and link_state; replaces its namesake, OFPORT 0 removes it)
//	tunnel CHASSIS OFPORT ADDRESS                 (a Geneve tunnel, with the flows that carry the keys)
//	self CHASSIS ADDRESS                          (whose bridge this is, and its ovn-encap-ip)
//	mappings NETWORK:BRIDGE,...
//	northbound TABLE COLUMN=VALUE...
//	lb DATAPATH VIP BACKEND,...                   (with its flow and its group)
//	logical DATAPATH STAGE PRIORITY MATCH => ACTIONS    (a logical flow that has no flow)
//	flow DATAPATH STAGE|TABLE PRIORITY MATCH => ACTIONS ("-" for no datapath; see wiring.addFlow)
//	group NAME PORT,... [COLUMN=VALUE...]         (a port group; see members for those of one database)
//	addresses NAME ADDRESS,...                    (an address set)
//	acl GROUP|SWITCH NAME DIRECTION PRIORITY ACTION "MATCH" [COLUMN=VALUE...]    (see wiring.addACL)
//	lose TEXT                                     (leaves out the flows that have it, as ovs-ofctl takes them)
//
// Each stage has its default flow, and each port its flows for input and output.
// Text after "#" is a comment.
func Network(tb testing.TB, text string) *evidence.Evidence {
	tb.Helper()
	w := &wiring{
		tb: tb, self: Chassis, north: database{}, south: database{}, settings: row{},
		named: map[string]row{}, interfaces: map[string]row{},
	}
	w.addChassis([]string{Chassis})
	readers := map[string]func(words []string){
		"chassis": w.addChassis, "port": w.addPort, "pod": w.addPod, "link": w.addLink, "lb": w.addBalancer,
		"interface": w.addInterface, "logical": w.addLogical, "flow": w.addFlow,
		"group": w.addGroup, "addresses": w.addAddresses, "acl": w.addACL,
		"tunnel":     w.addTunnel,
		"self":       func(words []string) { w.self, w.settings["external_ids:ovn-encap-ip"] = words[0], words[1] },
		"switch":     func(words []string) { w.addDatapath("switch", words[0]) },
		"router":     func(words []string) { w.addDatapath("router", words[0]) },
		"set":        func(words []string) { w.find(words[0]).set(words[1:]...) },
		"mappings":   func(words []string) { w.settings["external_ids:ovn-bridge-mappings"] = words[0] },
		"northbound": func(words []string) { w.add(w.north, words[0], words[1:]...) },
		"lose":       func(words []string) { w.lost = append(w.lost, strings.Join(words, " ")) },
	}
	for line := range strings.Lines(text) {
		line, _, _ = strings.Cut(line, "#")
		if words := quotedWord.FindAllString(line, -1); len(words) > 0 {
			require.Contains(tb, readers, words[0])
			readers[words[0]](words[1:])
		}
	}
	w.addPortFlows()
	for _, port := range w.south["Port_Binding"] {
		if chassis := w.named[port["chassis"]]; chassis != nil {
			port["chassis"] = chassis["_uuid"]
		}
	}
	e := &evidence.Evidence{
		Chassis: w.self, BridgeName: localdb.DefaultBridge, Bridge: parseBridge(tb, w.keptFlows()), Intent: &w.intent,
		Northbound: w.north.snapshot(tb, tables.NorthboundDB), Southbound: w.south.snapshot(tb, tables.SouthboundDB),
		Local: w.local(), Collected: evidence.Placement | evidence.Flows | evidence.Wiring | evidence.LogicalFlows,
	}
	if w.north["ACL"] != nil {
		e.PolicyRows = evidence.PolicyRows{Northbound: e.Northbound, Southbound: e.Southbound}
		e.Collected |= evidence.Policy
	}
	require.NoError(tb, e.Decode(true))
	return e
}

var quotedWord = regexp.MustCompile(`(?:"[^"]*"|\S)+`)

// A wiring is a Network that is being read.
type wiring struct {
	tb           testing.TB
	self         string
	north, south database
	intent       ovnnb.Intent
	settings     row
	// named has the chassis, datapaths and ports.
	named, interfaces map[string]row
	rows              int
	flows, lost       []string
}

// add gives the row a UUID that starts with its number, which is thus its flows' cookie.
func (w *wiring) add(db database, table string, words ...string) row {
	w.rows++
	r := row{"_uuid": fmt.Sprintf("%08x-0000-0000-0000-000000000000", w.rows)}.set(words...)
	db[table] = append(db[table], r)
	return r
}

func (w *wiring) find(name string) row {
	require.Contains(w.tb, w.named, name)
	return w.named[name]
}

func (w *wiring) addChassis(words []string) {
	w.named[words[0]] = w.add(w.south, "Chassis", "name="+words[0]).set(words[1:]...)
}

func (w *wiring) addDatapath(kind, name string) {
	key := strconv.Itoa(len(w.intent.Datapaths) + 1)
	w.named[name] = w.add(w.south, "Datapath_Binding",
		"tunnel_key="+key, "external_ids:name="+name, "external_ids:logical-"+kind+"="+name)
	w.intent.Datapaths = append(w.intent.Datapaths, ovnnb.Datapath{UUID: name, Name: name, Router: kind == "router"})
	w.addDefaultFlows(name)
}

func (w *wiring) addPort(words []string) {
	key := strconv.Itoa(len(w.south["Port_Binding"]) + 1)
	w.named[words[1]] = w.add(w.south, "Port_Binding",
		"datapath="+w.find(words[0])["_uuid"], "logical_port="+words[1], "tunnel_key="+key).set(words[2:]...)
}

func (w *wiring) addPod(words []string) {
	w.addPort([]string{words[0], words[1], "mac=" + words[3], "chassis=" + Chassis})
	w.addInterface([]string{words[1], words[2], "iface-id=" + words[1]})
}

func (w *wiring) addLink(words []string) {
	there, back := words[0]+"-"+words[1], words[1]+"-"+words[0]
	w.addPort([]string{words[0], there, "type=patch", "options:peer=" + back, "mac=" + strings.Join(words[2:], "|")})
	w.addPort([]string{words[1], back, "type=patch", "options:peer=" + there})
	for _, entry := range words[2:] {
		w.addARPAnswers(words[1], portaddr.Parse([]string{strings.Trim(entry, `"`)})[0])
	}
}

func (w *wiring) addInterface(words []string) {
	r := row{"name": words[0], "ofport": words[1]}
	for _, id := range words[2:] {
		if !strings.HasPrefix(id, "type=") && !strings.HasPrefix(id, "link_state=") {
			id = "external_ids:" + id
		}
		r.set(id)
	}
	w.interfaces[words[0]] = r
}

func (w *wiring) addTunnel(words []string) {
	w.addInterface([]string{"to-" + words[0], words[1], "type=geneve", "ovn-chassis-id=" + words[0]})
	w.interfaces["to-"+words[0]]["options:remote_ip"] = words[2]
	w.printf("table=0,priority=100,in_port=%s actions=move:NXM_NX_TUN_ID[0..23]->OXM_OF_METADATA[0..23],"+
		"move:NXM_NX_TUN_METADATA0[16..30]->NXM_NX_REG14[0..14],move:NXM_NX_TUN_METADATA0[0..15]->NXM_NX_REG15[0..15],"+
		"resubmit(,%d)", words[1], firstEgress)
}

// local gives an interface's Port row the same external_ids.
func (w *wiring) local() localdb.DB {
	db := database{}
	maps.Copy(w.add(db, "Open_vSwitch", "ovs_version=3"), w.settings)
	var ports []string
	for _, name := range slices.Sorted(maps.Keys(w.interfaces)) {
		iface := w.add(db, "Interface")
		port := w.add(db, "Port", "interfaces="+iface["_uuid"])
		maps.Copy(iface, w.interfaces[name])
		maps.Copy(port, w.interfaces[name])
		ports = append(ports, port["_uuid"])
	}
	w.add(db, "Bridge", "name="+localdb.DefaultBridge, "ports="+strings.Join(ports, "|"))
	return localdb.New(db.snapshot(w.tb, tables.LocalDB))
}
