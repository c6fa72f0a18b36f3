package diff

import (
	"slices"
	"sync"

	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/ovnnb"
	"github.com/ovnverify/ovnverify/ovnsb"
)

// A site is a datapath on this chassis, with the VIPs that it should serve.
type site struct {
	ovnsb.Datapath
	*pipeline
	intent *ovnnb.Datapath // empty if the northbound row is gone

	// redirects are its distributed gateway ports, and active those bound here.
	redirects, active []string

	// served has each VIP's entries: one, unless load balancers overlap.
	served [][]*entry
	byKey  map[vipKey]int
	// unkeyed are the entries whose VIP is not an address.
	unkeyed []*entry

	namedOnce sync.Once
	named     map[vipKey]*openflow.Flow

	cookiesOnce sync.Once
	cookies     map[uint32]bool
}

// standby reports whether the router balances on other chassis only.
func (s *site) standby() bool { return len(s.redirects) > 0 && len(s.active) == 0 }

// standbyFor is standby, but for the VIPs that every chassis balances.
func (s *site) standbyFor(e *entry) bool { return s.standby() && !e.distributed }

// partlyActive reports whether that depends on which port northd chose.
func (s *site) partlyActive() bool { return len(s.active) > 0 && len(s.active) < len(s.redirects) }

// subject is empty for a nil site.
func (s *site) subject() Subject {
	if s == nil {
		return Subject{}
	}
	return Subject{Datapath: s.Name, DatapathKey: s.Key}
}

func (s *site) has(key vipKey) bool {
	_, ok := s.byKey[key]
	return ok
}

func (s *site) serve(e *entry) {
	e.local = true
	switch i, ok := s.byKey[e.key]; {
	case !e.Addr.IsValid():
		s.unkeyed = append(s.unkeyed, e)
	case ok:
		s.served[i] = append(s.served[i], e)
	default:
		s.byKey[e.key] = len(s.served)
		s.served = append(s.served, []*entry{e})
	}
}

// findSites chooses the datapaths to verify: those that the chassis must have,
// and those that it has anyway, since ovn-controller keeps maintaining a
// datapath whose last local port has gone.
func (c *comparison) findSites() {
	placement := c.in.Placement
	required := placement.Local(c.in.Chassis, c.in.Interfaces)
	redirects := map[uint64][]ovnsb.Port{}
	for _, port := range placement.Ports {
		if port.Type == "chassisredirect" {
			redirects[port.Datapath] = append(redirects[port.Datapath], port)
		}
	}
	everywhere := c.bridge == nil && c.in.Chassis == ""

	for _, dp := range placement.Datapaths {
		s := &site{Datapath: dp, pipeline: c.pipelines[dp.Router], intent: c.intentOf(dp)}
		_, isRequired := slices.BinarySearch(required, dp.Key)
		movedAway := c.registered && s.intent.Chassis != "" && s.intent.Chassis != c.in.Chassis
		lingers := c.bridge != nil && c.bridge.HasMetadata(firstStage, dp.Key) && !movedAway
		if !isRequired && !lingers && !everywhere {
			continue
		}
		// From 25.03 a switch has such a port too, and still balances everywhere.
		if !dp.Router {
			delete(redirects, dp.Key)
		}
		for _, port := range redirects[dp.Key] {
			s.redirects = append(s.redirects, port.Name)
			if everywhere || slices.Contains(port.Chassis, c.in.Chassis) {
				s.active = append(s.active, port.Name)
			}
		}
		s.byKey, s.served = make(map[vipKey]int, len(s.intent.LoadBalancers)), make([][]*entry, 0, len(s.intent.LoadBalancers))
		for _, lb := range s.intent.LoadBalancers {
			for _, e := range c.entriesOf(lb) {
				s.serve(e)
			}
		}
		c.sites = append(c.sites, s)
	}
}

type datapathID struct {
	uuid, name string
	router     bool
}

// intentOf finds a datapath's northbound row, by name if it has no UUID.
func (c *comparison) intentOf(dp ovnsb.Datapath) *ovnnb.Datapath {
	if c.intents == nil {
		c.intents = map[datapathID]*ovnnb.Datapath{}
		for i := range c.in.Intent.Datapaths {
			row := &c.in.Intent.Datapaths[i]
			c.intents[datapathID{uuid: row.UUID}], c.intents[datapathID{name: row.Name, router: row.Router}] = row, row
		}
	}
	id := datapathID{uuid: dp.NorthboundUUID}
	if id.uuid == "" {
		id = datapathID{name: dp.Name, router: dp.Router}
	}
	if row := c.intents[id]; row != nil {
		c.placed[row] = true
		return row
	}
	return &ovnnb.Datapath{}
}

// installed reports whether any stage has a flow of s.
func (c *comparison) installed(s *site) bool {
	for table := uint8(firstStage); table <= s.balancer; table++ {
		if c.bridge.HasMetadata(table, s.Key) {
			return true
		}
	}
	return false
}

// hasFlowOf reports whether the bridge has anything of a logical flow on s.
func (c *comparison) hasFlowOf(s *site, l *logical) bool {
	s.cookiesOnce.Do(func() {
		s.cookies = map[uint32]bool{}
		for table := range s.names {
			for f := range c.bridge.FlowsOf(table, s.Key) {
				s.cookies[uint32(f.Cookie)] = true
			}
		}
	})
	return s.cookies[l.Cookie]
}
