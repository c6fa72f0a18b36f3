// Package sample makes evidence from a few rows and flows written as text, for
// the checks' table tests. What real daemons do is tested in e2e.
package sample

import (
	"cmp"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/ovnnb"
	"github.com/ovnverify/ovnverify/ovnsb"
)

// Chassis is the sample's node. Every datapath has a port there.
const Chassis = "node1"

// Node reads one row, flow or group from each line:
//
//	switch NAME [inherits]
//	router NAME [gateway] [force-snat] [standby]
//	link ROUTER SWITCH NETWORK
//	lb NAME DATAPATH,... [OPTION...] VIP=BACKEND,...     ("-" for no datapath; see setOption)
//	backend LB ADDRESS PORT [STATUS]                     (a port mapping, and its health)
//	acl SWITCH PRIORITY MATCH                            (allow-stateless)
//	option NAME VALUE
//	variable NAME VALUE
//	logical DATAPATH STAGE PRIORITY COOKIE MATCH => ACTIONS
//	flow DATAPATH STAGE|TABLE PRIORITY MATCH => ACTIONS  (">" stands for the next stage's table)
//	group ID DATAPATH BACKEND,...
//
// A stage is named without its prefix. The bridge is nil if there is no flow;
// otherwise it is whole, and each stage has its default flow.
func Node(tb testing.TB, text string) *evidence.Evidence {
	tb.Helper()
	b := &builder{tb: tb, Evidence: &evidence.Evidence{
		Chassis:   Chassis,
		Intent:    &ovnnb.Intent{Options: map[string]string{}, Variables: map[string]map[string]string{Chassis: {}}},
		Placement: &ovnsb.Placement{Chassis: []ovnsb.Chassis{{Name: Chassis}}, Stages: allStages(), AllFlows: true},
	}}
	readers := map[string]func(words []string){
		"switch": b.addSwitch, "router": b.addRouter, "link": b.addLink, "lb": b.addBalancer, "backend": b.addBackend,
		"acl": b.addACL, "logical": b.addLogical, "flow": b.addFlow, "group": b.addGroup,
		"option":   func(words []string) { b.Intent.Options[words[0]] = words[1] },
		"variable": func(words []string) { b.Intent.Variables[Chassis][words[0]] = words[1] },
	}
	for line := range strings.Lines(text) {
		if words := strings.Fields(line); len(words) > 0 {
			require.Contains(tb, readers, words[0])
			readers[words[0]](words[1:])
		}
	}
	if b.dump != nil {
		b.Bridge = b.bridge()
	}
	return b.Evidence
}

type builder struct {
	*evidence.Evidence
	tb   testing.TB
	dump []string
}

// datapath returns a row and its tunnel key.
func (b *builder) datapath(name string) (*ovnnb.Datapath, uint64) {
	i := slices.IndexFunc(b.Intent.Datapaths, func(dp ovnnb.Datapath) bool { return dp.Name == name })
	require.NotEqual(b.tb, -1, i, "no datapath is named %s", name)
	return &b.Intent.Datapaths[i], uint64(i + 1)
}

func (b *builder) number(text string) int {
	n, err := strconv.Atoi(text)
	require.NoError(b.tb, err)
	return n
}

func (b *builder) addDatapath(dp ovnnb.Datapath) (key uint64) {
	b.Intent.Datapaths = append(b.Intent.Datapaths, dp)
	key = uint64(len(b.Intent.Datapaths))
	b.Placement.Datapaths = append(b.Placement.Datapaths, ovnsb.Datapath{Key: key, Name: dp.Name, Router: dp.Router})
	b.addPort(ovnsb.Port{Name: dp.Name + "-port", Datapath: key, Chassis: []string{Chassis}})
	return key
}

func (b *builder) addPort(port ovnsb.Port) { b.Placement.Ports = append(b.Placement.Ports, port) }

func (b *builder) addSwitch(words []string) {
	b.addDatapath(ovnnb.Datapath{Name: words[0], InheritsAll: slices.Contains(words, "inherits")})
}

func (b *builder) addRouter(words []string) {
	dp := ovnnb.Datapath{Name: words[0], Router: true, ForceSNAT: slices.Contains(words, "force-snat")}
	if slices.Contains(words, "gateway") {
		dp.Chassis = Chassis
	}
	key := b.addDatapath(dp)
	if slices.Contains(words, "standby") {
		b.addPort(ovnsb.Port{Name: "cr-" + dp.Name, Type: "chassisredirect", Datapath: key, Chassis: []string{"other"}})
	}
}

func (b *builder) addLink(words []string) {
	_, router := b.datapath(words[0])
	_, lan := b.datapath(words[1])
	down, up := words[0]+"-"+words[1], words[1]+"-"+words[0]
	b.addPort(ovnsb.Port{Name: up, Type: "patch", Datapath: lan, Options: map[string]string{"peer": down}})
	b.addPort(ovnsb.Port{
		Name: down, Type: "patch", Datapath: router, Options: map[string]string{"peer": up},
		Addresses: []string{"0a:00:00:00:00:01 " + words[2]},
	})
}

func (b *builder) addBalancer(words []string) {
	lb := &ovnnb.LoadBalancer{Name: words[0], Mappings: map[string]string{}, Ports: map[netip.Addr]ovnnb.BackendPort{}}
	for _, word := range words[2:] {
		key, value, isVIP := strings.Cut(word, "=")
		switch {
		case !isVIP:
			b.setOption(lb, word)
		case lb.Template:
			lb.VIPs = append(lb.VIPs, ovnnb.VIP{Key: key, Value: value})
		default:
			v := ovnnb.ParseVIP(key, value)
			v.HealthChecked = slices.Contains(words, "checked")
			lb.VIPs = append(lb.VIPs, v)
		}
	}
	b.Intent.LoadBalancers = append(b.Intent.LoadBalancers, lb)
	for name := range strings.SplitSeq(words[1], ",") {
		if name != "-" {
			dp, _ := b.datapath(name)
			dp.LoadBalancers = append(dp.LoadBalancers, lb)
		}
	}
}

func (b *builder) setOption(lb *ovnnb.LoadBalancer, word string) {
	flags := map[string]*bool{
		"reject": &lb.Reject, "event": &lb.Event, "skip-snat": &lb.SkipSNAT, "affinity": &lb.Affinity,
		"template": &lb.Template, "stateless": &lb.StatelessNAT, "distributed": &lb.Distributed,
	}
	switch name, value, _ := strings.Cut(word, ":"); name {
	case "checked": // it is each VIP's
	case "udp", "sctp":
		lb.Protocol = ovnnb.Protocol(name)
	case "service":
		lb.Service = value
	case "hash":
		lb.SelectionFields = strings.Split(value, ",")
	default:
		require.Contains(b.tb, flags, name)
		*flags[name] = true
	}
}

func (b *builder) addBackend(words []string) {
	i := slices.IndexFunc(b.Intent.LoadBalancers, func(lb *ovnnb.LoadBalancer) bool { return lb.Name == words[0] })
	require.NotEqual(b.tb, -1, i, "no load balancer is named %s", words[0])
	lb, backend := b.Intent.LoadBalancers[i], netip.MustParseAddrPort(words[1])
	lb.Mappings[backend.Addr().String()] = words[2] + ":10.255.255.254"
	lb.Ports[backend.Addr()] = ovnnb.BackendPort{Name: words[2]}
	if len(words) > 3 {
		b.Placement.Monitors = append(b.Placement.Monitors, ovnsb.Monitor{
			Backend: backend, Protocol: string(cmp.Or(lb.Protocol, ovnnb.TCP)), LogicalPort: words[2], Status: words[3],
		})
	}
}

func (b *builder) addACL(words []string) {
	dp, _ := b.datapath(words[0])
	dp.StatelessACLs = append(dp.StatelessACLs,
		ovnnb.ACL{Priority: b.number(words[1]), Match: strings.Join(words[2:], " ")})
}

func (b *builder) addLogical(words []string) {
	dp, key := b.datapath(words[0])
	match, actions, _ := strings.Cut(strings.Join(words[4:], " "), " => ")
	b.Placement.Flows = append(b.Placement.Flows, ovnsb.LogicalFlow{
		Stage: pipelineOf(dp).prefix + words[1], Priority: b.number(words[2]), Cookie: uint32(b.number(words[3])),
		Match: match, Actions: actions, Datapaths: []uint64{key},
	})
}
