package service

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/ovnverify/ovnverify/kube"
)

// A cluster is an index of Kubernetes' objects.
type cluster struct {
	*kube.Objects
	services map[string]*service // by "namespace/name"
	ordered  []*service
	// unreadable has the Services that are malformed; "namespace/" stands for
	// one without a name, and "/" for one without a namespace either.
	unreadable map[string]bool
	// onlySlices has the Services that are not here, though slices of theirs are.
	onlySlices map[string]bool
}

// A service is a Service with its slices, on every network.
type service struct {
	*kube.Service
	key    string
	slices []*kube.EndpointSlice
	// sliceGap is why it may have more slices.
	sliceGap gap
}

func newCluster(objects *kube.Objects) *cluster {
	c := &cluster{
		Objects: objects, services: make(map[string]*service, len(objects.Services)),
		unreadable: map[string]bool{}, onlySlices: map[string]bool{},
	}
	for i := range objects.Services {
		s := &service{Service: &objects.Services[i], key: objects.Services[i].Key()}
		if other := c.services[s.key]; other == nil || s.Version >= other.Version {
			c.services[s.key], c.ordered = s, append(c.ordered, s)
		}
	}
	// A caller's own list may have a Service twice. As in a file, the newer copy counts.
	c.ordered = slices.DeleteFunc(c.ordered, func(s *service) bool { return c.services[s.key] != s })
	for i := range objects.EndpointSlices {
		slice := &objects.EndpointSlices[i]
		if s := c.services[slice.Namespace+"/"+slice.Service]; s != nil {
			s.slices = append(s.slices, slice)
		} else if slice.Service != "" && slice.Network == "" {
			c.onlySlices[slice.Namespace+"/"+slice.Service] = true
		}
	}
	damaged := map[string]bool{}
	for _, m := range objects.Malformed {
		switch m.Kind {
		case "Service":
			c.unreadable[m.Namespace+"/"+m.Service] = true
		case "EndpointSlice":
			damaged[m.Namespace+"/"+m.Service] = true
		}
	}
	c.findWholeSlices(damaged)
	return c
}

func namespaceOf(key string) string {
	namespace, _, _ := strings.Cut(key, "/")
	return namespace
}

// served reports whether OVN is to balance the Service at all.
func (s *service) served() bool { return len(s.ClusterIPs) > 0 && !s.OtherProxy }

func (s *service) hasFamily(addr netip.Addr) bool {
	return slices.ContainsFunc(s.ClusterIPs, func(ip netip.Addr) bool { return ip.Is4() == addr.Is4() })
}

// mirrored reports whether it has a slice for a user-defined network.
func (s *service) mirrored() bool {
	return slices.ContainsFunc(s.slices, func(slice *kube.EndpointSlice) bool { return slice.Network != "" })
}
