package cluster

import (
	"time"

	"github.com/ovnverify/ovnverify/internal/check/service"
	"github.com/ovnverify/ovnverify/internal/evidence"
)

func changesByService(e *evidence.Evidence) evidence.Changes {
	changes := e.Moments.Balancers
	byRow := changes.Rows
	changes.Rows = map[string]time.Time{}
	for _, lb := range e.Intent.LoadBalancers {
		if changed := byRow[lb.UUID]; lb.Service != "" && changed.After(changes.Rows[lb.Service]) {
			changes.Rows[lb.Service] = changed
		}
	}
	return changes
}

// ofTwoMoments reports whether one of two nodes had a Service's change only after the other was saved.
// A must-gather copies the databases one after another.
func (p *peers) ofTwoMoments(o service.Outlier) bool {
	own, other := p.nodes[o.Node].changes, p.nodes[o.Peer].changes
	later := func(a, b evidence.Changes, lacksIt bool) bool {
		if lacksIt {
			return a.Since("", b.Saved)
		}
		return a.Since(o.Service, b.Saved)
	}
	return later(own, other, o.Lacks()) || later(other, own, o.PeerLacks())
}
