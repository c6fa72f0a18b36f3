package localdb

import (
	"cmp"
	"slices"

	"github.com/ovnverify/ovnverify/internal/ovsdb"
)

// A Datapath is what forwards a bridge's packets, and tracks its connections.
type Datapath struct {
	// Name is as dpctl takes it, such as "system@ovs-system".
	Name string
	// OneOfSeveral is set if dpctl needs that name.
	OneOfSeveral bool
	// IfIndex and MAC are those of the bridge's own interface in the host's network namespace.
	// They are set only for the kernel's datapath.
	IfIndex int
	MAC     string
}

// InKernel is false for the userspace datapath, and for the dummy one that tests put in the kernel's place.
func (d Datapath) InKernel() bool { return d.IfIndex > 0 }

// Datapath returns a bridge's.
func (db DB) Datapath(bridge string) (d Datapath) {
	const kernel = "system"
	typeOf := func(row ovsdb.Row) string { return cmp.Or(row.String("datapath_type"), kernel) }
	own := kernel
	if db.Snapshot != nil {
		bridges := db.Snapshot.Rows("Bridge")
		if i := slices.IndexFunc(bridges, func(row ovsdb.Row) bool { return row.String("name") == bridge }); i >= 0 {
			own = typeOf(bridges[i])
		}
		d.OneOfSeveral = slices.ContainsFunc(bridges, func(row ovsdb.Row) bool { return typeOf(row) != own })
	}
	d.Name = own + "@ovs-" + own
	for _, row := range db.InterfaceRows(bridge) {
		if own == kernel && row.String("name") == bridge {
			d.IfIndex, d.MAC = row.Int("ifindex"), row.String("mac_in_use")
		}
	}
	return d
}
