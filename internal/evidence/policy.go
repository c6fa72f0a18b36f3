package evidence

import (
	"github.com/ovnverify/ovnverify/internal/ovsdb"
	"github.com/ovnverify/ovnverify/internal/ovsdb/tables"
)

// PolicyRows have at least those of tables.PolicyNorthbound and tables.PolicySouthbound.
type PolicyRows struct{ Northbound, Southbound *ovsdb.Snapshot }

// A PolicyRequest asks for what explains a packet that ACLs have stopped.
type PolicyRequest struct {
	Rows bool
	// Pods, as "namespace/name", are wanted with their labels, namespaces and NetworkPolicies.
	Pods []string
}

// Empty reports whether r asks for nothing.
func (r PolicyRequest) Empty() bool { return !r.Rows && len(r.Pods) == 0 }

// Add asks for more.
func (r *PolicyRequest) Add(more PolicyRequest) {
	r.Rows, r.Pods = r.Rows || more.Rows, append(r.Pods, more.Pods...)
}

// WithPolicy returns a copy of e that has the PolicyRows.
func (e *Evidence) WithPolicy(northbound, southbound tables.Selector) (_ *Evidence, err error) {
	fuller := *e
	fuller.Collected |= Policy
	if fuller.PolicyRows.Northbound, err = northbound(tables.PolicyNorthbound()); err != nil {
		return nil, err
	}
	if fuller.PolicyRows.Southbound, err = southbound(tables.PolicySouthbound()); err != nil {
		return nil, err
	}
	return &fuller, nil
}
