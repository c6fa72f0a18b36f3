package tables

import "github.com/ovnverify/ovnverify/internal/ovsdb"

// Cookie returns the OpenFlow cookie of the flows that ovn-controller makes from a row.
func Cookie(uuid string) uint32 { return ovsdb.ShortID(uuid) }

// BalancerCopies selects what ovn-northd copies of the northbound load balancers.
func BalancerCopies() []ovsdb.Query {
	return []ovsdb.Query{query("Load_Balancer", "vips", "external_ids")}
}
