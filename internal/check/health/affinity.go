package health

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/ovnverify/ovnverify/internal/endpoint"
	"github.com/ovnverify/ovnverify/internal/expect"
	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/ovn"
	"github.com/ovnverify/ovnverify/internal/ovn/ovnflow"
	"github.com/ovnverify/ovnverify/internal/plaintext"
	"github.com/ovnverify/ovnverify/internal/report"
)

// A servedAddress is a VIP's address on one datapath.
type servedAddress struct {
	datapath uint64
	vip      netip.Addr
}

// reportAffinity warns of clients that session affinity still sends to an offline backend.
// Each new connection renews what was learned, so a client that keeps trying never leaves it.
func (c *checker) reportAffinity(v *checked) {
	offline := map[netip.AddrPort]bool{}
	for _, p := range v.probes {
		if p.offline {
			offline[p.backend] = true
		}
	}
	if !v.LB.Affinity || len(offline) == 0 || len(v.Listed) == 0 {
		return
	}
	var clients []netip.Addr
	var backends []netip.AddrPort
	var walk openflow.Walk
	for _, on := range v.on {
		for _, client := range c.rememberedClients(servedAddress{on.Datapath.Key, v.Addr.Addr()}) {
			if next := c.nextBackends(&walk, on.Datapath, v.VIP, client); len(next) == 1 && offline[next[0]] {
				clients, backends = append(clients, client), append(backends, next[0])
			}
		}
	}
	if clients == nil {
		return
	}
	slices.SortFunc(clients, netip.Addr.Compare)
	var names []string
	for _, client := range slices.Compact(clients) {
		names = append(names, client.String())
	}
	const format = "session affinity still sends %s to %s, though the health check has it offline"
	stuckAt := plaintext.List(endpoint.Strings(slices.Compact(endpoint.Sorted(backends))), mostNamed)
	c.warn(v, report.BackendUnreachable, fmt.Sprintf(format, plaintext.List(names, mostNamed), stuckAt),
		report.RemoveOfflineBackend)
}

// nextBackends returns those that a client's next connection may get.
func (c *checker) nextBackends(
	w *openflow.Walk, dp *expect.Datapath, v *expect.VIP, client netip.Addr,
) []netip.AddrPort {
	packet := ovnflow.NewPacket(dp.Key, ovn.ProtocolNumber(v.Protocol()), v.Addr)
	packet.SetSource(client)
	w.Run(c.Bridge, dp.Route, &packet)
	if group := c.Bridge.Groups[w.Group]; w.End == openflow.Grouped && group != nil {
		return ovn.BackendsOf(nil, group)
	}
	return nil
}

// rememberedClients returns those for which affinity has left a flow on the bridge.
func (c *checker) rememberedClients(of servedAddress) []netip.Addr {
	if c.remembered == nil {
		c.remembered = map[servedAddress][]netip.Addr{}
		for flow := range c.Bridge.Flows() {
			if datapath, client, vip, ok := ovnflow.Remembered(flow); ok {
				key := servedAddress{datapath, vip}
				c.remembered[key] = append(c.remembered[key], client)
			}
		}
	}
	return c.remembered[of]
}
