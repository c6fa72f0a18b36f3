package part

import (
	"context"
	"net/netip"
	"slices"
	"strings"
	"sync"

	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/ovn/portaddr"
	"github.com/ovnverify/ovnverify/ovnnb"
)

// readBridge reads the integration bridge. For one Service, it keeps only the flows for that Service's addresses.
func readBridge(ctx context.Context, s *Sample, node Node) error {
	if err := s.Await(Local); err != nil {
		return err
	}
	bridge := openflow.NewBridge()
	bridge.SkipGroups = s.Request.WithoutIntent
	s.AddBridge(s.BridgeName, bridge)
	if s.Request.Service == "" {
		err := node.ReadBridge(ctx, s.BridgeName, bridge, s.mostBackends)
		if err == nil && s.Request.BridgeRead != nil {
			s.Request.BridgeRead(bridge)
		}
		return err
	}
	bridge.Destinations = map[netip.Addr]bool{}
	return node.ReadBridge(ctx, s.BridgeName, bridge, sync.OnceValues(s.findDestinations))
}

// findDestinations completes the bridge's, and returns mostBackends.
func (s *Sample) findDestinations() (int, error) {
	if err := s.Await(Northbound); err != nil {
		return 0, err
	}
	s.Bridge.Destinations = addresses(everyVIP(s.Intent))
	if s.Request.Needs.Has(evidence.Wiring) {
		if err := s.Await(Southbound); err != nil {
			return 0, err
		}
		addReplyAddresses(s.Evidence)
	}
	return s.mostBackends()
}

func loadBridge(ctx context.Context, s *Sample, files Files) error {
	bridge, notes, err := files.Bridge(ctx, s.BridgeName)
	if bridge != nil {
		s.AddBridge(s.BridgeName, bridge)
		s.Notes = append(s.Notes, notes...)
	}
	return err
}

func writeFlows(e *evidence.Evidence) Writer {
	if e.Bridge == nil {
		return nil
	}
	return e.Bridge.WriteFlows
}

func writeGroups(e *evidence.Evidence) Writer {
	if e.Bridge == nil {
		return nil
	}
	return e.Bridge.WriteGroups
}

// mostBackends returns the length of the longest list of backends.
func (s *Sample) mostBackends() (most int, err error) {
	if err := s.Await(Northbound); err != nil {
		return 0, err
	}
	for _, v := range everyVIP(s.Intent) {
		most = max(most, len(v.Backends), strings.Count(v.Value, ",")+1)
	}
	return most, nil
}

// everyVIP lists the VIPs, with each template as every chassis sees it.
func everyVIP(intent *ovnnb.Intent) (vips []ovnnb.VIP) {
	for _, lb := range intent.LoadBalancers {
		vips = append(vips, lb.VIPs...)
		if !lb.Template {
			continue
		}
		for _, variables := range intent.Variables {
			for _, v := range lb.VIPs {
				expanded, _ := lb.Expand(v, variables)
				vips = append(vips, expanded)
			}
		}
	}
	return vips
}

func addresses(vips []ovnnb.VIP) map[netip.Addr]bool {
	set := map[netip.Addr]bool{}
	for _, v := range vips {
		set[v.Addr.Addr()] = true
		for _, backend := range v.Backends {
			set[backend.Addr()] = true
		}
	}
	return set
}

// addReplyAddresses adds to the bridge's Destinations those that a reply can
// have: of the node's own pods, of routers, and of their NAT rules.
func addReplyAddresses(e *evidence.Evidence) {
	if e.Southbound == nil {
		return
	}
	plugged := map[string]bool{}
	for _, iface := range e.Local.Interfaces(e.BridgeName) {
		plugged[iface.LogicalPort] = true
	}
	for _, row := range e.Southbound.Rows("Port_Binding") {
		if row.String("type") == "" && !plugged[row.String("logical_port")] {
			continue
		}
		for _, ip := range portaddr.IPs(slices.Concat(row.Strings("mac"), row.Strings("nat_addresses"))) {
			e.Bridge.Destinations[ip.Addr()] = true
		}
	}
}
