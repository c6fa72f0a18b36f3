// Package localdb reads a node's identity and ports from its Open_vSwitch database.
package localdb

import (
	"cmp"
	"io"
	"iter"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/ovnverify/ovnverify/internal/ovsdb"
	"github.com/ovnverify/ovnverify/internal/savedtext"
	"github.com/ovnverify/ovnverify/ovnsb"
)

// DefaultBridge is OVN's integration bridge unless the database names another.
const DefaultBridge = "br-int"

// A DB is what a node says of itself. The zero value knows nothing.
type DB struct {
	// Snapshot is nil if the settings came from text.
	Snapshot *ovsdb.Snapshot
	// Version is that of Open vSwitch, if it was recorded.
	Version string

	settings map[string]string
}

// New reads a snapshot of tables.Local.
func New(s *ovsdb.Snapshot) DB {
	db := DB{Snapshot: s}
	for _, row := range s.Rows("Open_vSwitch") {
		db.settings, db.Version = maps.Collect(row.Pairs("external_ids")), row.String("ovs_version")
	}
	return db
}

var (
	listing = regexp.MustCompile(`(?m)^external_ids\s*: \{.*\bsystem-id=`)
	version = regexp.MustCompile(`^ovs_version\s*: "([^"]*)"`)
	setting = regexp.MustCompile(`([\w-]+)=("[^"]*"|[^,}]*)`)
)

// SniffListing reports whether head is from "ovs-vsctl list Open_vSwitch".
func SniffListing(head []byte) bool {
	return strings.HasPrefix(string(head[:min(len(head), 5)]), "_uuid") && listing.Match(head)
}

// ParseListing reads the output of "ovs-vsctl list Open_vSwitch".
func ParseListing(r io.Reader) (DB, error) {
	db := DB{settings: map[string]string{}}
	err := savedtext.EachText(r, func(line string) {
		if found := version.FindStringSubmatch(line); found != nil {
			db.Version = found[1]
		}
		if listing.MatchString(line) {
			for _, pair := range setting.FindAllStringSubmatch(line, -1) {
				db.settings[pair[1]] = strings.Trim(pair[2], `"`)
			}
		}
	})
	return db, err
}

// Chassis returns the name that ovn-controller registers.
func (db DB) Chassis() string { return db.settings["system-id"] }

// Hostname returns the name that people know the node by.
func (db DB) Hostname() string { return db.settings["hostname"] }

// option prefers a setting that is suffixed with the chassis, as OVN does.
func (db DB) option(name, chassis string) string {
	return cmp.Or(db.settings[name+"-"+cmp.Or(chassis, db.Chassis())], db.settings[name])
}

// Bridge returns the integration bridge of a chassis, or of the node's own.
func (db DB) Bridge(chassis string) string {
	return cmp.Or(db.option("ovn-bridge", chassis), DefaultBridge)
}

// Southbound returns the address that ovn-controller connects to.
func (db DB) Southbound(chassis string) string { return db.option("ovn-remote", chassis) }

// MatchesNorthd reports whether ovn-controller works only with an ovn-northd of its own version.
func (db DB) MatchesNorthd(chassis string) bool {
	return strings.EqualFold(db.option("ovn-match-northd-version", chassis), "true")
}

// WaitsForFlows reports whether ovs-vswitchd is told to forward nothing from its start, until its flows are restored.
func (db DB) WaitsForFlows() bool {
	isSet := func(row ovsdb.Row) bool {
		return strings.EqualFold(row.Get("other_config", "flow-restore-wait"), "true")
	}
	return db.Snapshot != nil && slices.ContainsFunc(db.Snapshot.Rows("Open_vSwitch"), isSet)
}

// MissingSettings returns those without which ovn-controller does nothing. A
// database that has none of them says nothing of OVN, and lacks none.
func (db DB) MissingSettings(chassis string) []string {
	required := []string{"ovn-remote", "ovn-encap-type", "ovn-encap-ip"}
	isSet := func(name string) bool { return db.option(name, chassis) != "" }
	missing := slices.DeleteFunc(slices.Clone(required), isSet)
	if len(missing) == len(required) {
		return nil
	}
	return missing
}

// Bridges returns the names of all bridges, or nil if they are not known.
func (db DB) Bridges() (names []string) {
	if db.Snapshot != nil {
		names = []string{}
		for _, row := range db.Snapshot.Rows("Bridge") {
			names = append(names, row.String("name"))
		}
	}
	slices.Sort(names)
	return names
}

// BridgeMappings returns the bridge of each physical network.
func (db DB) BridgeMappings(chassis string) map[string]string {
	bridges := map[string]string{}
	for mapping := range strings.SplitSeq(db.option("ovn-bridge-mappings", chassis), ",") {
		network, bridge, _ := strings.Cut(mapping, ":")
		bridges[network] = bridge
	}
	return bridges
}

// MappedBridges returns the bridges of those mappings that exist, in order.
func (db DB) MappedBridges(chassis string) []string {
	mapped := slices.Collect(maps.Values(db.BridgeMappings(chassis)))
	return slices.DeleteFunc(db.Bridges(), func(name string) bool {
		// Open vSwitch ignores a bridge whose name could be a path.
		return !slices.Contains(mapped, name) || name == "" || strings.ContainsAny(name, `/\`)
	})
}

// BridgeRow returns that of a bridge, or the zero value.
func (db DB) BridgeRow(name string) (row ovsdb.Row) {
	if db.Snapshot == nil {
		return row
	}
	rows := db.Snapshot.Rows("Bridge")
	if i := slices.IndexFunc(rows, func(r ovsdb.Row) bool { return r.String("name") == name }); i >= 0 {
		return rows[i]
	}
	return row
}

// EncapAddresses returns those at which a chassis' tunnels end.
func (db DB) EncapAddresses(chassis string) (addresses []netip.Addr) {
	for text := range strings.SplitSeq(db.option("ovn-encap-ip", chassis), ",") {
		if addr, err := netip.ParseAddr(strings.TrimSpace(text)); err == nil {
			addresses = append(addresses, addr)
		}
	}
	return addresses
}

// OnDPU reports whether ovn-kubernetes runs here for another host, as on a SmartNIC.
func (db DB) OnDPU() bool { return db.settings["host-k8s-nodename"] != "" }

// InterfaceRows yields the Port and the Interface row of each of a bridge's interfaces that has an OpenFlow port.
func (db DB) InterfaceRows(bridge string) iter.Seq2[ovsdb.Row, ovsdb.Row] {
	return func(yield func(port, iface ovsdb.Row) bool) {
		if db.Snapshot == nil {
			return
		}
		ports, interfaces := db.Snapshot.ByUUID("Port"), db.Snapshot.ByUUID("Interface")
		for _, b := range db.Snapshot.Rows("Bridge") {
			if b.String("name") != bridge {
				continue
			}
			for _, port := range b.Strings("ports") {
				for _, uuid := range ports[port].Strings("interfaces") {
					if interfaces[uuid].Int("ofport") > 0 && !yield(ports[port], interfaces[uuid]) {
						return
					}
				}
			}
		}
	}
}

// Interfaces returns a bridge's working ports that name a logical port.
func (db DB) Interfaces(bridge string) (interfaces []ovnsb.Interface) {
	for _, row := range db.InterfaceRows(bridge) {
		if name := row.Get("external_ids", "iface-id"); name != "" {
			interfaces = append(interfaces, ovnsb.Interface{
				LogicalPort: name, Version: row.Get("external_ids", "iface-id-ver"), Number: row.Int("ofport"),
			})
		}
	}
	return interfaces
}

// PortNumbers returns the OpenFlow port of each of a bridge's interfaces, by name.
func (db DB) PortNumbers(bridge string) map[string]uint16 {
	numbers := map[string]uint16{}
	for _, row := range db.InterfaceRows(bridge) {
		if name := row.String("name"); name != bridge {
			numbers[name] = uint16(row.Int("ofport"))
		}
	}
	return numbers
}
