package diff

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/plaintext"
)

// This file looks the other way: at what is installed and not asked for.

func (c *comparison) findStaleVIPs() {
	if c.bridge != nil && c.bridge.Garbled {
		return // a piece of a line may name any address
	}
	if c.in.Service != "" || c.in.balancer != "" {
		c.ownAddresses = c.addressesOfOwner()
	}
	stale := map[vipKey]bool{}
	for _, s := range c.sites {
		// Without this node's variables, a template's flows would look stale.
		if s.pipeline == nil || !c.registered && slices.ContainsFunc(s.unkeyed, (*entry).absent) {
			continue
		}
		results := c.staleOnBridge
		if c.bridge == nil {
			results = c.staleInSouthbound
		}
		for key, r := range results(s) {
			stale[key] = true
			c.add(c.staleFinding(s, key, r))
		}
	}
	c.report.Summary.VIPs += len(stale)
}

// wantsStale narrows by address, since a stale flow has no owner.
func (c *comparison) wantsStale(key vipKey) bool {
	return c.in.wantsAddr(key.addr) && (c.ownAddresses == nil || c.ownAddresses[key.addr.Addr()])
}

// addressesOfOwner returns those on which any port can only have been the
// chosen Service's: not another's too, and not a node's, which NodePorts share.
func (c *comparison) addressesOfOwner() map[netip.Addr]bool {
	var nodeNetworks []netip.Prefix
	for _, port := range c.in.Placement.Ports {
		if port.Type != "l3gateway" {
			continue
		}
		for word := range strings.FieldsSeq(strings.Join(port.Addresses, " ")) {
			if network, err := netip.ParsePrefix(word); err == nil {
				nodeNetworks = append(nodeNetworks, network)
			}
		}
	}
	own := map[netip.Addr]bool{}
	for lb, entries := range c.entries {
		for _, e := range entries {
			addr := e.Addr.Addr()
			sole, seen := own[addr]
			own[addr] = (sole || !seen) && c.in.wantsBalancer(lb) && !lb.Template &&
				!slices.ContainsFunc(nodeNetworks, func(network netip.Prefix) bool { return network.Contains(addr) })
		}
	}
	return own
}

func (c *comparison) staleOnBridge(s *site) map[vipKey]result {
	results := map[vipKey]result{}
	j := judge{comparison: c}
	for _, table := range []uint8{s.preLB, s.balancer} {
		for f := range c.bridge.FlowsOf(table, s.Key) {
			key, ok := flowKey(f)
			if !ok || s.has(key) || c.blamed[f] || !c.wantsStale(key) {
				continue
			}
			if r, ok := j.confirmStale(s, key, f); ok {
				results[key] = r
			}
		}
	}
	return results
}

// confirmStale reports whether a packet to key really ends in f, as a VIP's would.
func (j *judge) confirmStale(s *site, key vipKey, f *openflow.Flow) (result, bool) {
	w, packet := &j.walk, openflow.NewPacket(s.Key, key.protocol, key.addr)
	w.Run(j.bridge, s.route, &packet)
	r := result{kind: StaleVIP, flow: f}
	switch {
	case w.End == openflow.Uninterpreted || w.End == openflow.Looped:
		return unreadable(w), true
	case w.Last.Flow != f:
		return r, false
	case w.End == openflow.Grouped:
		if g := j.bridge.Groups[w.Group]; g != nil {
			r.have = backendsOf(nil, g)
		}
		r.message = "still balanced"
		return r, true
	case w.End == openflow.Punted:
		p := decodePunt(w.Controller)
		r.message = "still " + handlingText[p.handling]
		return r, p.handling != Drops
	}
	return r, false
}

func (c *comparison) staleFinding(s *site, key vipKey, r result) Finding {
	subject := s.subject()
	subject.Protocol, subject.VIP = protocolName(key.protocol), endpoint(key.addr)
	if r.kind == Unverified {
		return newFinding(Unverified, subject, "no load balancer of this datapath has this VIP, but a flow names it, and "+r.message)
	}
	f := newFinding(StaleVIP, subject, r.message+", though no load balancer of this datapath has this VIP").fix(OpenFlow, remedyController)
	f.Have = endpoints(r.have)
	if r.flow != nil {
		f.Flow = r.flow.String()
	}
	flows, known := c.logicalFlows(s, key)
	f.undecided = !known
	if len(flows) > 0 {
		f = f.fix(Southbound, remedyNorthd)
		f.LogicalFlow = flows[0].String()
	}
	return f
}

func (c *comparison) findOrphanGroups() {
	if c.bridge == nil || c.in.narrowed() || c.evidence.damaged() {
		return
	}
	used := c.bridge.UsedGroups()
	var explained map[string]bool
	for id, g := range c.bridge.Groups {
		if used[id] {
			continue
		}
		backends := endpoints(backendsOf(nil, g))
		if explained == nil {
			explained = c.unusedByDesign()
		}
		if len(backends) == 0 || explained[strings.Join(backends, ",")] {
			continue // ECMP's groups have no backends
		}
		f := newFinding(OrphanGroup, Subject{}, fmt.Sprintf("no flow uses group %d, which has %s", id, plaintext.List(backends, 3)))
		f.Have = backends
		c.add(f.fix(OpenFlow, "It does no harm. Restarting ovn-controller removes it."))
	}
}

// unusedByDesign returns the backend lists whose groups may have no flow: the
// loser's among overlapping VIPs or affinity flows, and a broken VIP's, which
// its own finding covers.
func (c *comparison) unusedByDesign() map[string]bool {
	lists := map[string]bool{}
	add := func(backends ...netip.AddrPort) { lists[strings.Join(endpoints(backends), ",")] = true }
	for _, f := range c.report.Findings {
		if f.Kind != NoBackends {
			lists[strings.Join(f.Want, ",")] = true
		}
	}
	for _, s := range c.sites {
		wiped := s.pipeline != nil && !c.installed(s)
		for _, entries := range s.served {
			for _, e := range entries {
				if len(entries) > 1 || wiped {
					add(e.usable...)
				}
				for _, backend := range e.Backends {
					if e.lb.Affinity {
						add(backend)
					}
				}
			}
		}
	}
	return lists
}
