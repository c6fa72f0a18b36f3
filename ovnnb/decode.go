package ovnnb

import (
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/ovnverify/ovnverify/internal/hook"
	"github.com/ovnverify/ovnverify/internal/ovsdb"
	"github.com/ovnverify/ovnverify/internal/ovsdb/tables"
)

func init() {
	hook.Register(decode)
	hook.Register(decodeAgain)
}

type decoder struct {
	*ovsdb.Snapshot
	balancers     map[string]*LoadBalancer
	groups        map[string]ovsdb.Row
	healthChecks  map[string]ovsdb.Row
	disabledPorts map[string]bool
	// Options of NB_Global.
	events, switchesInherit bool
}

func decode(s *ovsdb.Snapshot) *Intent { return decodeAgain(ovsdb.Revision[*Intent]{Snapshot: s}) }

// unchanged returns a finder of the earlier load balancers that are still right. It must be asked in the rows' order.
func unchanged(r ovsdb.Revision[*Intent]) func(uuid string) *LoadBalancer {
	var earlier []*LoadBalancer
	if r.Earlier != nil {
		earlier = r.Earlier.LoadBalancers
	}
	changed := map[string]bool{}
	for _, c := range r.Changes {
		switch c.Table {
		case "Load_Balancer":
			changed[c.UUID()] = true
		case "Load_Balancer_Group", "Logical_Switch", "Logical_Router": // no load balancer is made from these
		default:
			earlier = nil
		}
	}
	return func(uuid string) *LoadBalancer {
		for len(earlier) > 0 && earlier[0].UUID < uuid {
			earlier = earlier[1:]
		}
		if len(earlier) == 0 || earlier[0].UUID != uuid || changed[uuid] {
			return nil
		}
		return earlier[0]
	}
}

// decodeAgain shares with the earlier Intent, which may be nil, the load balancers that have not changed.
func decodeAgain(r ovsdb.Revision[*Intent]) *Intent {
	s, known := r.Snapshot, unchanged(r)
	d := &decoder{
		Snapshot:      s,
		balancers:     make(map[string]*LoadBalancer, len(s.Rows("Load_Balancer"))),
		groups:        s.ByUUID("Load_Balancer_Group"),
		healthChecks:  s.ByUUID("Load_Balancer_Health_Check"),
		disabledPorts: map[string]bool{},
	}
	intent := &Intent{Variables: map[string]map[string]string{}}
	for _, global := range s.Rows("NB_Global") {
		intent.Options = maps.Collect(global.Pairs("options"))
		d.events = option(global, "controller_event")
		d.switchesInherit = option(global, "install_ls_lb_from_router")
	}
	for _, port := range s.Rows("Logical_Switch_Port") {
		d.disabledPorts[port.String("name")] = port.String("enabled") == "false"
	}

	for _, row := range s.Rows("Load_Balancer") {
		lb := known(row.UUID)
		if lb == nil {
			lb = d.loadBalancer(row)
		}
		d.balancers[lb.UUID] = lb
		intent.LoadBalancers = append(intent.LoadBalancers, lb)
	}
	for _, row := range s.Rows("Chassis_Template_Var") {
		intent.Variables[row.String("chassis")] = maps.Collect(row.Pairs("variables"))
	}
	intent.Datapaths = d.datapaths()
	intent.PortGroupACLs = d.portGroupACLs()
	return intent
}

func option(row ovsdb.Row, name string) bool {
	return strings.EqualFold(row.Get("options", name), "true")
}

func (d *decoder) loadBalancer(row ovsdb.Row) *LoadBalancer {
	affinity, _ := strconv.ParseUint(row.Get("options", "affinity_timeout"), 10, 32) // northd reads a bad one as 0
	family := row.Get("options", "address-family")
	lb := &LoadBalancer{
		UUID:            row.UUID,
		Name:            row.String("name"),
		Protocol:        Protocol(row.String("protocol")),
		Reject:          option(row, "reject"),
		Event:           option(row, "event") || d.events,
		SkipSNAT:        option(row, "skip_snat"),
		Affinity:        affinity > 0,
		SelectionFields: row.Strings("selection_fields"),
		Template:        option(row, "template"),
		TemplateIPv6:    family != "" && family != "ipv4",
		StatelessNAT:    option(row, "use_stateless_nat"),
		Distributed:     option(row, "distributed"),
		PreferLocal:     option(row, "prefer_local_backend"),
	}
	if kind := row.Get("external_ids", "k8s.ovn.org/kind"); kind == "Service" || kind == "" {
		lb.Service = row.Get("external_ids", tables.OwnerKey)
	}
	if row.Get("external_ids", "neutron:vip") != "" {
		lb.OctaviaID = lb.Name
	}

	if len(row.Strings("ip_port_mappings")) > 0 {
		lb.Mappings = maps.Collect(row.Pairs("ip_port_mappings"))
		lb.Ports = d.ports(lb.Mappings)
	}
	checked := map[string]bool{}
	if lb.Protocol != SCTP && !lb.Template { // northd ignores their health checks
		for _, uuid := range row.Strings("health_check") {
			if check, ok := d.healthChecks[uuid]; ok {
				checked[check.String("vip")] = true
			}
		}
	}
	for key, value := range row.Pairs("vips") {
		v := VIP{Key: key, Value: value}
		if !lb.Template {
			v = ParseVIP(key, value)
			v.HealthChecked = checked[key]
		}
		lb.VIPs = append(lb.VIPs, v)
	}
	return lb
}

// ports reads "backend": "port:source[:zone]". northd looks the backend up as
// text, so only the canonical spelling counts.
func (d *decoder) ports(mappings map[string]string) (ports map[netip.Addr]BackendPort) {
	for key, value := range mappings {
		backend, ok := parseEndpoint(key)
		canonical := backend.Addr().String()
		if backend.Addr().Is6() {
			canonical = "[" + canonical + "]"
		}
		name, source, _ := strings.Cut(value, ":")
		if !ok || key != canonical || !isProbeSource(source) {
			continue
		}
		if ports == nil {
			ports = map[netip.Addr]BackendPort{}
		}
		ports[backend.Addr()] = BackendPort{name, d.disabledPorts[name]}
	}
	return ports
}

// isProbeSource reports whether any release reads text as "address[:zone]".
func isProbeSource(text string) bool {
	if _, err := netip.ParseAddr(text); err == nil {
		return true
	}
	address, zone, zoned := strings.Cut(text, ":")
	if inner, bracketed := strings.CutPrefix(text, "["); bracketed {
		var closed bool
		address, zone, closed = strings.Cut(inner, "]")
		zone, zoned = strings.CutPrefix(zone, ":")
		if !closed {
			return false
		}
	}
	_, err := netip.ParseAddr(address)
	emptyZone := zoned && zone == ""
	return err == nil && !emptyZone
}

// portGroupACLs returns the rules that no switch holds. Only a port group can
// have kept those from being collected, even where its table was not read.
func (d *decoder) portGroupACLs() (acls []ACL) {
	if len(d.Rows("ACL")) == 0 {
		return nil
	}
	onSwitch, groupOf := map[string]bool{}, map[string]string{}
	for _, row := range d.Rows("Logical_Switch") {
		for _, uuid := range row.Strings("acls") {
			onSwitch[uuid] = true
		}
	}
	for _, row := range d.Rows("Port_Group") {
		for _, uuid := range row.Strings("acls") {
			groupOf[uuid] = row.String("name")
		}
	}
	for _, row := range d.Rows("ACL") {
		onlyOnSwitch := onSwitch[row.UUID] && groupOf[row.UUID] == ""
		if acl, ok := inboundACL(row); ok && !onlyOnSwitch {
			acl.PortGroup = groupOf[row.UUID]
			acls = append(acls, acl)
		}
	}
	return acls
}

func inboundACL(row ovsdb.Row) (ACL, bool) {
	return ACL{Priority: row.Int("priority"), Match: row.String("match"),
		UUID: row.UUID}, row.String("direction") == "from-lport"
}

func (d *decoder) datapaths() []Datapath {
	var datapaths []Datapath
	routerPorts := d.ByUUID("Logical_Router_Port")
	routerOf := map[string]ovsdb.Row{} // by the name of a port
	for _, row := range d.Rows("Logical_Router") {
		if row.String("enabled") == "false" {
			continue
		}
		names := map[string]string{}
		for _, uuid := range row.Strings("ports") {
			if port, ok := routerPorts[uuid]; ok {
				names[uuid] = port.String("name")
				routerOf[port.String("name")] = row
			}
		}
		chassis := row.Get("options", "chassis")
		datapaths = append(datapaths, Datapath{
			UUID: row.UUID, Name: row.String("name"), Router: true, LoadBalancers: d.attached(row),
			RouterPorts: names, Chassis: chassis,
			ForceSNAT: forcesSNAT(row.Get("options", "lb_force_snat_ip"), chassis != ""),
		})
	}

	switchPorts, acls := d.ByUUID("Logical_Switch_Port"), d.ByUUID("ACL")
	for _, row := range d.Rows("Logical_Switch") {
		sources := []ovsdb.Row{row}
		for _, uuid := range row.Strings("ports") {
			if port, ok := switchPorts[uuid]; ok && d.switchesInherit && port.String("type") == "router" {
				if router, ok := routerOf[port.Get("options", "router-port")]; ok {
					sources = append(sources, router)
				}
			}
		}
		dp := Datapath{UUID: row.UUID, Name: row.String("name"), LoadBalancers: d.attached(sources...)}
		dp.InheritsAll = len(sources) > 1 && !slices.ContainsFunc(d.attached(row), func(lb *LoadBalancer) bool {
			return len(lb.VIPs) > 0
		})
		for _, uuid := range row.Strings("acls") {
			if acl, ok := inboundACL(acls[uuid]); ok {
				dp.StatelessACLs = append(dp.StatelessACLs, acl)
			}
		}
		datapaths = append(datapaths, dp)
	}
	return datapaths
}

// attached returns the load balancers of some datapaths' rows, each once.
func (d *decoder) attached(rows ...ovsdb.Row) []*LoadBalancer {
	var uuids []string
	for _, row := range rows {
		uuids = append(uuids, row.Strings("load_balancer")...)
		for _, uuid := range row.Strings("load_balancer_group") {
			if group, ok := d.groups[uuid]; ok {
				uuids = append(uuids, group.Strings("load_balancer")...)
			}
		}
	}
	slices.Sort(uuids)
	var balancers []*LoadBalancer
	for _, uuid := range slices.Compact(uuids) {
		if lb := d.balancers[uuid]; lb != nil {
			balancers = append(balancers, lb)
		}
	}
	return balancers
}

// forcesSNAT reads lb_force_snat_ip: "router_ip" on a gateway router, or at
// most one address of each family. northd stops at the first bad word.
func forcesSNAT(value string, gateway bool) bool {
	if value == "router_ip" {
		return gateway
	}
	count := map[bool]int{}
	for word := range strings.FieldsSeq(value) {
		prefix, err := netip.ParsePrefix(word)
		if addr, addrErr := netip.ParseAddr(word); addrErr == nil {
			prefix, err = addr.Prefix(addr.BitLen())
		}
		if err != nil {
			break
		}
		count[prefix.Addr().Is4()]++
		if !prefix.IsSingleIP() || count[prefix.Addr().Is4()] > 1 {
			return false
		}
	}
	return len(count) > 0
}
