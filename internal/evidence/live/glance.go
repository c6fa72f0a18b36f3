package live

import (
	"context"
	"net/netip"
	"slices"

	"github.com/ovnverify/ovnverify/internal/evidence"
	"github.com/ovnverify/ovnverify/internal/evidence/exec"
	"github.com/ovnverify/ovnverify/internal/openflow"
	"github.com/ovnverify/ovnverify/internal/ovn/ovnflow"
	"github.com/ovnverify/ovnverify/internal/ovsdb"
	"github.com/ovnverify/ovnverify/internal/ovsdb/tables"
	"github.com/ovnverify/ovnverify/ovnnb"
)

// A Glance is what a sample had for a few VIPs: their rows, flows and groups, and the size of each table.
// It decides nothing. It only tells, in one call, whether another sample is likely to show anything new.
type Glance struct {
	node    *Live
	bridge  string
	excerpt *exec.Excerpt
	queries []ovsdb.Query
	rows    []ovsdb.Row
}

// NewGlance returns nil unless a glance is much cheaper than a sample.
func (l *Live) NewGlance(e *evidence.Evidence, vips map[netip.Addr]bool) *Glance {
	const mostBalancers = 16
	if l.Remote == nil || !l.Remote.Batches() || e.Northbound == nil || !e.Bridge.Whole {
		return nil
	}
	g := &Glance{node: l, bridge: l.remoteBridge(l.givenBridge(e.Local))}
	for _, lb := range e.Intent.LoadBalancers {
		if slices.ContainsFunc(lb.VIPs, func(v ovnnb.VIP) bool { return vips[v.Addr.Addr()] }) {
			g.queries = append(g.queries, tables.Balancer(lb.Name))
		}
	}
	if len(g.queries) > mostBalancers {
		return nil
	}
	g.rows = slices.Clone(e.Northbound.Only(g.queries).Rows("Load_Balancer"))
	g.excerpt = exec.NewExcerpt(e.Bridge, func(f *openflow.Flow) bool {
		return slices.ContainsFunc(ovnflow.Addresses(f.Match), func(addr netip.Addr) bool { return vips[addr] })
	})
	if g.excerpt == nil {
		return nil
	}
	return g
}

// Unchanged is false also if the node could not be read. A sample then says why.
func (g *Glance) Unchanged(ctx context.Context) bool {
	var sameRows, sameFlows bool
	exec.Together(ctx,
		func(ctx context.Context) {
			now, err := g.node.SelectOwn(ctx, tables.NorthboundDB, g.queries)
			sameRows = err == nil && slices.EqualFunc(now.Rows("Load_Balancer"), g.rows, sameBalancer)
		},
		func(ctx context.Context) { sameFlows = g.node.Remote.StillHas(ctx, g.bridge, g.excerpt) })
	return sameRows && sameFlows
}

func sameBalancer(now, before ovsdb.Row) bool {
	return now.UUID == before.UUID && len(ovsdb.Change{Old: before, New: now}.Columns()) == 0
}
