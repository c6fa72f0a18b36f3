package mirror

import (
	"context"
	"net/netip"
	"slices"

	"github.com/ovnverify/ovnverify/internal/errs"
	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/openflow/wire"
	"github.com/ovnverify/ovnverify/internal/ovn/ovnflow"
)

// monitorGateways follows the bridges that the node has mapped now. One that refuses is tried again next time.
func (m *Mirror) monitorGateways(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, m.Timeout)
	defer cancel()
	m.mapped = m.rows.Local.MappedBridges(m.Chassis)
	for _, name := range m.mapped {
		if m.gateways[name] != nil {
			continue
		}
		if monitor, err := wire.NewMonitor(ctx, m.BridgeSocket(name), signal(m.FlowsChanged)); err == nil {
			m.gateways[name] = monitor
		}
	}
}

// resetGateways gives each monitor its dump. A bridge that lacks either is left to the full comparisons.
func (m *Mirror) resetGateways(sample *evidence.Evidence) {
	for name, monitor := range m.gateways {
		if dump := sample.Bridges[name]; dump != nil && name != sample.BridgeName {
			monitor.Reset(dump)
		} else {
			monitor.Close()
			delete(m.gateways, name)
		}
	}
}

// updateGateways gives e the gateway bridges as they are now, and returns the flows that changed.
func (m *Mirror) updateGateways(ctx context.Context, e *evidence.Evidence) (flows []wire.Change, _ error) {
	if !slices.Equal(m.mapped, m.rows.Local.MappedBridges(m.Chassis)) {
		return nil, errs.Newf(errs.ErrUnavailable, "the node's mapped bridges have changed")
	}
	for name, monitor := range m.gateways {
		bridge, changes, err := monitor.Update(ctx)
		if err != nil {
			return nil, err
		}
		e.AddBridge(name, bridge)
		flows = append(flows, changes...)
	}
	return flows, nil
}

// addGatewayFlows adds the VIPs that some flows of a gateway bridge are for. Such a flow names
// a VIP's address or, for a NodePort, only its port. Any other may be on everyone's way.
func (c *Changes) addGatewayFlows(now version, flows []wire.Change) {
	if len(flows) == 0 {
		return
	}
	isVIP, byPort := map[netip.Addr]bool{}, map[uint16][]netip.Addr{}
	for _, lb := range now.intent.LoadBalancers {
		for _, v := range lb.VIPs {
			v, _ = lb.Expand(v, now.intent.Variables[now.chassis])
			isVIP[v.Addr.Addr()], byPort[v.Addr.Port()] = true, append(byPort[v.Addr.Port()], v.Addr.Addr())
		}
	}
	clients := now.clients()
	isClient := func(addr netip.Addr) bool { return clients[addr] }
	isShared := func(addr netip.Addr) bool { return !isVIP[addr] || clients[addr] }
	for _, change := range flows {
		match := change.Flow.Match
		touched := slices.DeleteFunc(ovnflow.Addresses(match), isShared)
		for _, field := range []*openflow.Field{openflow.DstPort, openflow.FieldNamed("tp_src")} {
			port, exact := match.Exact(field.All())
			// Only a port of the node's own addresses is a NodePort. Any other may be a backend's too.
			vips := byPort[uint16(port.Lo)]
			if exact && len(touched) == 0 && slices.ContainsFunc(vips, isClient) {
				touched = vips
			}
		}
		for _, addr := range touched {
			c.Addresses[addr] = true
		}
		c.Shared = c.Shared || len(touched) == 0
	}
}
