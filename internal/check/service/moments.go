package service

import (
	"time"

	"github.com/ovnverify/ovnverify/internal/listing"
	"github.com/ovnverify/ovnverify/ovnnb"
)

// ofTwoMoments says why saved objects and a row may differ though both were right, or returns "".
func (c *comparison) ofTwoMoments(lb *ovnnb.LoadBalancer) string {
	moments := c.node.Moments
	// A VIP that has no row may have gone with one, or been taken out of one.
	takenOut := lb.UUID == "" && c.rowsChangedSinceObjects(lb.Service)
	if takenOut || moments.Balancers.Since(lb.UUID, moments.ObjectsSaved) {
		return "the Kubernetes objects were saved before the load balancers last changed"
	}
	if s := c.services[lb.Service]; s != nil && moments.Balancers.Misses(s.changed()) {
		return "the Service changed after the node's files were saved"
	}
	return ""
}

func (s *service) changed() time.Time {
	latest := listing.Of(&s.Meta).Changed
	for _, slice := range s.slices {
		latest = max(latest, listing.Of(&slice.Meta).Changed)
	}
	return time.Unix(latest, 0)
}

// rowsChangedSinceObjects looks at a Service's own rows, and at those that all Services share.
func (c *comparison) rowsChangedSinceObjects(service string) bool {
	if moments := c.node.Moments; c.laterOwners == nil {
		c.laterOwners = map[string]bool{}
		for _, lb := range c.node.Intent.LoadBalancers {
			if moments.Balancers.Since(lb.UUID, moments.ObjectsSaved) {
				c.laterOwners[lb.Service] = true
			}
		}
	}
	if c.kubeOVN {
		return len(c.laterOwners) > 0
	}
	return c.laterOwners[service]
}
