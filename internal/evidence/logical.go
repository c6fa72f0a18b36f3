package evidence

import (
	"github.com/ovnverify/ovnverify/internal/hook"
	"github.com/ovnverify/ovnverify/internal/ovsdb"
	"github.com/ovnverify/ovnverify/internal/ovsdb/tables"
	"github.com/ovnverify/ovnverify/ovnsb"
)

// A FlowRequest asks for logical flows after a sample was judged. They are
// many, and a healthy node needs none.
type FlowRequest struct {
	All bool
	// Balancers are northbound UUIDs.
	Balancers []string
}

// Empty reports whether r asks for nothing.
func (r FlowRequest) Empty() bool { return !r.All && len(r.Balancers) == 0 }

// Add asks for more.
func (r *FlowRequest) Add(more FlowRequest) {
	r.All, r.Balancers = r.All || more.All, append(r.Balancers, more.Balancers...)
}

// WithLogicalFlows returns a copy of e, with the flows that the request asks
// for in place of those that it had.
func (e *Evidence) WithLogicalFlows(request FlowRequest, southbound tables.Selector) (*Evidence, error) {
	var delivery []ovsdb.Query
	if e.Collected.Has(Wiring) {
		delivery = tables.DeliveryFlows()
	}
	rows, all, err := southbound.Flows(request.All, request.Balancers, delivery...)
	if err != nil {
		return nil, err
	}
	fuller, placement := *e, *e.Placement
	if all && delivery != nil {
		fuller.DeliveryFlows, rows = rows.Only(delivery), rows.Only(tables.LogicalFlows())
	}
	placement.Flows, placement.AllFlows = hook.Convert[*ovnsb.Placement](rows).Flows, all
	fuller.Placement = &placement
	return &fuller, nil
}

// WithAllLogicalFlows returns a copy of e whose southbound rows are selected again, with all logical flows.
func (e *Evidence) WithAllLogicalFlows(southbound tables.Selector) (_ *Evidence, err error) {
	fuller := *e
	fuller.FlowsAtHand, fuller.Collected = false, e.Collected|LogicalFlows
	fuller.Southbound, err = southbound(Request{Needs: fuller.Collected}.Southbound())
	if err != nil {
		return nil, err
	}
	fuller.DecodePlacement()
	return &fuller, nil
}
