// Package gateway asks whether a gateway bridge carries the connections to a
// router's VIPs: from outside to the router's patch port, from the host to a
// cluster IP, and their replies. Package delivery follows them from the patch port on.
//
// The bridge's flows are evaluated, so any will do that take a packet to the right port.
package gateway

import (
	"fmt"
	"slices"

	"github.com/ovnverify/ovnverify/internal/check/analysis"
	"github.com/ovnverify/ovnverify/internal/check/delivery"
	"github.com/ovnverify/ovnverify/internal/check/vip"
	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/expect"
	"github.com/ovnverify/ovnverify/internal/plaintext"
	"github.com/ovnverify/ovnverify/internal/report"
	"github.com/ovnverify/ovnverify/internal/topology"
)

// Check follows each VIP that a gateway router rightly balances through that router's gateway bridge.
// Kubernetes' objects only say which address is which, so those of an earlier sample serve too.
var Check = analysis.Check{
	Name:  report.GatewayCheck,
	Needs: evidence.Intent | evidence.Placement | evidence.Wiring,
	Uses:  evidence.Flows | evidence.Gateways,
	After: []string{vip.Check.Name, delivery.Check.Name},
	Run:   run,
}

// A checker is one run of the check.
type checker struct {
	*analysis.Pass
	network *topology.Network
	result  analysis.Result
	// entrances are each router's.
	entrances map[*expect.Datapath][]*entrance
	roles     roles
	// used are the bridges that some VIP's way crosses, in the order in which they were met.
	used []*topology.GatewayBridge
	// byHost names the VIPs that rightly go to the host in shared gateway mode.
	byHost []string
}

func newChecker(pass *analysis.Pass) *checker {
	return &checker{
		Pass: pass, network: pass.Topology(), roles: newRoles(pass), entrances: map[*expect.Datapath][]*entrance{},
	}
}

func run(pass *analysis.Pass) (result analysis.Result) {
	if pass.Local.Snapshot == nil {
		result.JudgedNothing("only the node's own database names its gateway bridges")
	}
	if len(pass.GatewayNames()) == 0 {
		return result
	}
	c := newChecker(pass)
	broken := map[expect.Subject]bool{}
	for _, f := range pass.Results[delivery.Check.Name].Findings {
		broken[f.Subject] = broken[f.Subject] || f.IsError()
	}
	for _, v := range analysis.Own[[]vip.Verified](pass) {
		if v.Datapath.Router && len(v.Backends) > 0 && pass.Target.Has(v.VIP) {
			c.judge(v, len(broken) > 0 && broken[v.VIP.Subject(v.Datapath)])
		}
	}
	if pass.Target.Addresses == nil {
		c.judgeTunnels()
	}
	c.reportEvidence()
	return c.result
}

// judge gives a VIP no second error on its router.
func (c *checker) judge(v vip.Verified, hasError bool) {
	e := c.entranceFor(v)
	if e == nil {
		return
	}
	if !slices.Contains(c.used, e.Bridge) {
		c.used = append(c.used, e.Bridge)
	}
	switch {
	case e.Bridge.Flows == nil:
		c.result.Record(v.Datapath, v.VIP, analysis.NotJudged, "its gateway bridge was not read")
		return
	case hasError:
		c.result.Record(v.Datapath, v.VIP, analysis.NotJudged, "it has a fault behind the gateway bridge")
		return
	}
	var found *fault
	switch r := c.roles.of(v, e); r {
	case unserved:
		return
	case clusterIP:
		found = e.fromHost(v.VIP)
	case mayBeInternal:
		found = e.fromOutside(v).unlessAtHost().doubted()
	default:
		found = e.fromOutside(v)
		if found != nil && found.atHost && e.hasWorkingTwin(v, r) {
			found = c.leaveToHost(v, e, found)
		}
		if found == nil {
			found = e.solicit(v.VIP.Addr.Addr(), r)
		}
	}
	if found == nil {
		c.result.Record(v.Datapath, v.VIP, analysis.Passed, "")
		return
	}
	f := found.finding()
	f.Subject = v.VIP.Subject(v.Datapath)
	c.result.Add(f)
	if f.Kind == report.Unverified {
		c.result.Record(v.Datapath, v.VIP, analysis.NotJudged, found.Cause)
	} else {
		c.result.Record(v.Datapath, v.VIP, analysis.Failed, "")
	}
}

const oneProtocol = "ovnkube-node writes flows for only one protocol of an address and port"

// leaveToHost is for a VIP that ovnkube-node gives no flow, however often it is restarted.
// The host's own rules serve it well, unless it keeps its clients' addresses or has a network of its own.
func (c *checker) leaveToHost(v vip.Verified, e *entrance, f *fault) *fault {
	if v.VIP.LB.SkipSNAT || !e.isDefaultNetwork() {
		f.Cause = fmt.Sprintf("the gateway bridge %s gives it to the host, since %s", e.Bridge.Name, oneProtocol)
		f.Remedy = report.Remedy{}
		return f.doubted()
	}
	c.byHost = append(c.byHost, report.Name(v.VIP.Subject(nil)))
	return nil
}

// judgeTunnels looks at the packets to and from other nodes, if the tunnels end at a gateway bridge's address.
func (c *checker) judgeTunnels() {
	if len(c.network.Tunnels) == 0 {
		return
	}
	for _, addr := range c.Local.EncapAddresses(c.Chassis) {
		for _, dp := range c.Datapaths {
			at := slices.IndexFunc(c.entrancesOf(dp), func(e *entrance) bool {
				return e.address.Addr() == addr && e.sharedWithHost && e.Bridge.Flows != nil
			})
			if at < 0 {
				continue
			}
			e := c.entrancesOf(dp)[at]
			if found := e.carriesTunnels(); found != nil {
				f := found.finding()
				f.Key += " " + addr.String()
				c.result.Add(f)
			}
			break
		}
	}
}

// reportEvidence says how far the check went.
func (c *checker) reportEvidence() {
	const notFollowed = "connections were not followed through the gateway bridge %s: %s"
	read := 0
	for _, g := range c.used {
		switch why := c.UnreadBridges[g.Name]; {
		case why != "":
			c.result.Note(fmt.Sprintf(notFollowed, g.Name, why))
		case g.Flows == nil:
			c.result.Note(fmt.Sprintf(notFollowed, g.Name, "the evidence has no dump of it"))
		default:
			read++
			for _, damage := range g.Flows.Damage {
				c.result.Add(report.Finding{
					Kind: report.Unverified, Key: g.Name, Remedy: report.CollectAgain,
					Message: fmt.Sprintf("of the gateway bridge %s, %s", g.Name, damage),
				})
			}
		}
	}
	if len(c.byHost) > 0 {
		c.result.Note(fmt.Sprintf("from outside, %s goes on by the host's own rules, which were not checked: %s",
			plaintext.List(c.byHost, 3), oneProtocol))
	}
	if read > 0 && c.network.InLocalGatewayMode() {
		c.result.Note("in local gateway mode, connections from outside go on by the host's own rules, " +
			"which were not checked")
	}
}
