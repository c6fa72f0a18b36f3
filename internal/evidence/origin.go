package evidence

import (
	"cmp"
	"slices"
	"strings"

	"github.com/ovnverify/ovnverify/internal/ovn/ctllog"
	"github.com/ovnverify/ovnverify/ovnnb"
)

// Host returns the name that people know the node by, or "".
func (e *Evidence) Host() string {
	if e.Placement != nil {
		for _, c := range e.Placement.Chassis {
			if c.Name == e.Chassis && c.Hostname != "" {
				return c.Hostname
			}
		}
	}
	if e.Local.Chassis() == e.Chassis {
		return e.Local.Hostname()
	}
	return ""
}

// OVNVersion returns the release of ovn-northd, or "". It records that before
// the versions of its schema and actions, as in "23.03.1-20.27.0-70.6".
func (e *Evidence) OVNVersion() string {
	release, _, _ := strings.Cut(cmp.Or(e.Intent.Options["northd_internal_version"], e.NorthdVersion()), "-")
	return release
}

// NorthdVersion returns the internal version that ovn-controller compares its own with, or "".
func (e *Evidence) NorthdVersion() string {
	const option = "northd_internal_version"
	if e.Southbound == nil || len(e.Southbound.Rows("SB_Global")) == 0 {
		return e.Intent.Options[option] // it writes both
	}
	return e.Southbound.Rows("SB_Global")[0].Get("options", option)
}

// ControllerVersion returns ovn-controller's release or, from its log, its
// whole internal version. It is "" if neither is known.
func (e *Evidence) ControllerVersion() string {
	return cmp.Or(e.ControllerRelease, ctllog.Version(e.Log))
}

// OVSVersion returns the release that Open vSwitch's start-up script recorded, or "".
func (e *Evidence) OVSVersion() string { return e.Local.Version }

// The platforms, by what they write into the northbound database.
const (
	OVNKubernetes = "ovn-kubernetes"
	KubeOVN       = "kube-ovn"
	OpenStack     = "openstack"
	Incus         = "incus"
)

// IsKubernetes reports whether a platform's load balancers are made from Services.
func IsKubernetes(platform string) bool { return platform == OVNKubernetes || platform == KubeOVN }

// IsIncusName reports whether a row's name is one that Incus or LXD gives.
func IsIncusName(name string) bool {
	return strings.HasPrefix(name, "incus-net") || strings.HasPrefix(name, "lxd-net")
}

// Platform returns what manages the databases, or "".
func (e *Evidence) Platform() string {
	has := func(test func(*ovnnb.LoadBalancer) bool) bool {
		return slices.ContainsFunc(e.Intent.LoadBalancers, test)
	}
	switch {
	case has(func(lb *ovnnb.LoadBalancer) bool { return lb.Name == "cluster-tcp-loadbalancer" }):
		return KubeOVN
	case has(func(lb *ovnnb.LoadBalancer) bool { return lb.Service != "" && strings.HasPrefix(lb.Name, "Service_") }):
		return OVNKubernetes
	case has(func(lb *ovnnb.LoadBalancer) bool { return lb.OctaviaID != "" }):
		return OpenStack
	case has(func(lb *ovnnb.LoadBalancer) bool { return IsIncusName(lb.Name) }):
		return Incus
	case e.Placement == nil:
		return ""
	}
	// An audit reads no load balancers, and a cluster may have none.
	for _, d := range e.Placement.Datapaths {
		switch {
		case d.Router && d.Name == "ovn_cluster_router":
			return OVNKubernetes
		case d.Router && d.Name == "ovn-cluster":
			return KubeOVN
		case strings.HasPrefix(d.Name, "neutron-"):
			return OpenStack
		case IsIncusName(d.Name):
			return Incus
		}
	}
	return ""
}
