package diff

import (
	"cmp"
	"fmt"
	"net/netip"
	"strings"

	"github.com/ovnverify/ovnverify/ovnnb"
	"github.com/ovnverify/ovnverify/ovnsb"
	"github.com/ovnverify/ovnverify/ovsflow"
)

// An Input is one sample of a node, and the question to ask of it.
type Input struct {
	// Intent is required.
	Intent *ovnnb.Intent
	// Placement needs at least Datapaths and Stages; a datapath without a
	// NorthboundUUID is found by name. If Placement is nil, only stale punts
	// can be proved.
	Placement *ovnsb.Placement
	// Dump is the integration bridge. If it is nil, the two databases are
	// compared with each other.
	Dump *ovsflow.Dump

	// Chassis is the node. Without it, the datapaths that have flows are
	// verified, but templates and a wholly absent datapath cannot be.
	Chassis string
	// Interfaces are the bridge's ports, if they are known.
	Interfaces []ovnsb.Interface
	// Log holds lines of ovn-controller's log, for Explain to quote.
	Log []string
	// Skewed says that one database may lack changes that the other reflects,
	// as when its file is cut. A disagreement between them is then Unverified.
	Skewed bool

	// Service narrows the verdict to a Kubernetes Service, as
	// "namespace/name", or to an Octavia load balancer's id.
	Service string
	// VIP narrows it to an address and, unless that is 0, a port.
	VIP netip.AddrPort
	// All lists the healthy VIPs in the report too.
	All bool

	balancer string // a name or UUID, which only Explain narrows by
}

func (in *Input) narrowed() bool { return in.Service != "" || in.balancer != "" || in.VIP.IsValid() }

func (in *Input) wantsBalancer(lb *ovnnb.LoadBalancer) bool {
	return (in.Service == "" || in.Service == lb.Service || in.Service == lb.OctaviaID) &&
		(in.balancer == "" || in.balancer == lb.Name || in.balancer == lb.UUID)
}

func (in *Input) wantsAddr(addr netip.AddrPort) bool {
	return !in.VIP.IsValid() || in.VIP.Addr() == addr.Addr() && (in.VIP.Port() == 0 || in.VIP.Port() == addr.Port())
}

func (in *Input) wants(e *entry) bool { return in.wantsBalancer(e.lb) && in.wantsAddr(e.Addr) }

// question words the narrowing for a message.
func (in *Input) question() string {
	var parts []string
	if owner := cmp.Or(in.Service, in.balancer); owner != "" {
		parts = append(parts, fmt.Sprintf("%q", owner))
	}
	if in.VIP.IsValid() {
		parts = append(parts, "the VIP "+endpoint(in.VIP))
	}
	return strings.Join(parts, " with ")
}
