package expect

import (
	"encoding/json"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/ovnverify/ovnverify/internal/ovsdb"
)

// An Octavia is what OpenStack's load balancer asks of one row. The OVN provider keeps that
// in the row's external_ids, and works out the other columns from there.
type Octavia struct {
	Disabled bool
	// VIP is the main address, and VIPPort the Neutron port that reserves it.
	VIP     netip.Addr
	VIPPort string
	// FloatingIP is that port's, as the provider last saw it.
	FloatingIP netip.Addr
	// Additional are further VIPs, and their floating IPs.
	Additional []netip.Addr
	// Listeners and Pools are in the order of their ids.
	Listeners []Listener
	Pools     []*Pool
	// Switches and Routers are those that the provider has recorded as having the row.
	Switches, Routers []string
	// Unreadable is a key whose value no release of the provider writes. The rest may then be incomplete.
	Unreadable string
}

// A Listener is a port on each of a load balancer's addresses.
type Listener struct {
	ID       string
	Port     uint16
	Disabled bool
	// Pool is nil if it has none.
	Pool *Pool
}

// A Pool is a listener's backends.
type Pool struct {
	ID       string
	Disabled bool
	Members  []Member
}

// A Member is one backend.
type Member struct {
	ID   string
	Addr netip.AddrPort
	// Status is empty for a provider that records none.
	Status string
}

// The statuses of a member that may take no traffic.
const (
	MemberOffline = "OFFLINE"
	MemberError   = "ERROR"
)

// ReadOctavia reads a row of Load_Balancer. It returns nil for one that is not Octavia's.
func ReadOctavia(row ovsdb.Row) *Octavia {
	// The provider writes both keys when it makes the row.
	if row.Get("external_ids", "neutron:vip") == "" || row.Get("external_ids", "enabled") == "" {
		return nil
	}
	r := octaviaReader{row: row}
	r.Disabled, r.VIPPort = r.get("enabled") == "False", r.get("neutron:vip_port_id")
	r.VIP, r.FloatingIP = r.address("neutron:vip"), r.address("neutron:vip_fip")
	r.Additional = slices.Concat(r.addresses("neutron:additional_vips"), r.addresses("neutron:additional_vip_fips"))
	r.Routers = splitList(r.get("lr_ref"))

	var counts map[string]json.RawMessage // the provider's own counts drift, so only the names matter
	r.decode("ls_refs", &counts)
	for name := range counts {
		r.Switches = append(r.Switches, name)
	}
	slices.Sort(r.Switches)
	r.readPools()
	r.readListeners()
	return &r.Octavia
}

// Addresses returns all that its listeners are on.
func (o *Octavia) Addresses() []netip.Addr {
	all := slices.Concat([]netip.Addr{o.VIP, o.FloatingIP}, o.Additional)
	slices.SortFunc(all, netip.Addr.Compare)
	return slices.DeleteFunc(slices.Compact(all), func(addr netip.Addr) bool { return !addr.IsValid() })
}

type octaviaReader struct {
	Octavia
	row ovsdb.Row
}

func (r *octaviaReader) get(key string) string { return r.row.Get("external_ids", key) }

func splitList(text string) []string { return strings.Fields(strings.ReplaceAll(text, ",", " ")) }

func (r *octaviaReader) addresses(key string) (addrs []netip.Addr) {
	for _, text := range splitList(r.get(key)) {
		addr, err := netip.ParseAddr(text)
		if err != nil {
			r.Unreadable = key
			continue
		}
		addrs = append(addrs, addr)
	}
	return addrs
}

func (r *octaviaReader) address(key string) netip.Addr {
	if addrs := r.addresses(key); len(addrs) > 0 {
		return addrs[0]
	}
	return netip.Addr{}
}

func (r *octaviaReader) decode(key string, into any) {
	if text := r.get(key); text != "" && json.Unmarshal([]byte(text), into) != nil {
		r.Unreadable = key
	}
}

// cutKey reads "pool_ID" or "listener_ID". A disabled one's key ends in ":D".
func cutKey(key, prefix string) (id string, disabled, ok bool) {
	key, disabled = strings.CutSuffix(key, ":D")
	id, ok = strings.CutPrefix(key, prefix)
	return id, disabled, ok
}

func (r *octaviaReader) readPools() {
	var statuses map[string]string
	r.decode("neutron:member_status", &statuses)
	for key, value := range r.row.Pairs("external_ids") {
		id, disabled, ok := cutKey(key, "pool_")
		if !ok {
			continue
		}
		pool := &Pool{ID: id, Disabled: disabled}
		for _, text := range splitList(value) {
			m, ok := parseMember(text)
			if !ok {
				r.Unreadable = key
				continue
			}
			m.Status = statuses[m.ID]
			pool.Members = append(pool.Members, m)
		}
		r.Pools = append(r.Pools, pool)
	}
}

// parseMember reads "member_ID_ADDRESS:PORT_SUBNET". IPv6 has no brackets, and the first releases wrote no subnet.
func parseMember(text string) (_ Member, ok bool) {
	fields := strings.Split(text, "_")
	if len(fields) < 3 || fields[0] != "member" {
		return Member{}, false
	}
	at := strings.LastIndexByte(fields[2], ':')
	addr, addrErr := netip.ParseAddr(fields[2][:max(at, 0)])
	port, portErr := strconv.ParseUint(fields[2][at+1:], 10, 16)
	return Member{ID: fields[1], Addr: netip.AddrPortFrom(addr, uint16(port))}, addrErr == nil && portErr == nil
}

// readListeners reads "listener_ID=PORT:pool_ID", in which the pool may be left out.
func (r *octaviaReader) readListeners() {
	pools := make(map[string]*Pool, len(r.Pools))
	for _, pool := range r.Pools {
		pools[pool.ID] = pool
	}
	for key, value := range r.row.Pairs("external_ids") {
		id, disabled, ok := cutKey(key, "listener_")
		if !ok {
			continue
		}
		number, poolKey, _ := strings.Cut(value, ":")
		port, err := strconv.ParseUint(number, 10, 16)
		if err != nil {
			r.Unreadable = key
			continue
		}
		poolID, _, _ := cutKey(poolKey, "pool_")
		r.Listeners = append(r.Listeners, Listener{ID: id, Port: uint16(port), Disabled: disabled, Pool: pools[poolID]})
	}
}
