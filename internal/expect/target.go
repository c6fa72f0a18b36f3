package expect

import (
	"cmp"
	"net/netip"
	"strconv"
	"strings"

	"github.com/ovnverify/ovnverify/internal/endpoint"
	"github.com/ovnverify/ovnverify/ovnnb"
)

// A Subject is a VIP on a datapath, as diff.Subject describes it.
type Subject struct {
	Protocol         string
	VIP              string
	Datapath         string
	DatapathKey      uint64
	LoadBalancer     string
	LoadBalancerUUID string
	Service          string
	OctaviaID        string
}

// Anywhere is s on any datapath.
func (s Subject) Anywhere() Subject {
	s.Datapath, s.DatapathKey = "", 0
	return s
}

// A Target is what the user asked about. The zero value is the whole node.
type Target struct {
	// Service is "namespace/name", or an Octavia load balancer's id.
	Service string
	// Balancer is a name or a UUID.
	Balancer string
	// VIP with the port 0 is every port of its address.
	VIP netip.AddrPort
	// Only, if set, picks among the VIPs, and Label describes those. Hint is
	// what to try if it picks none.
	Only        func(*VIP) bool
	Label, Hint string
	// Client is the pod or the port to follow, if the user named one.
	Client string
	// MayBeAbsent is set if it is no mistake that no VIP matches.
	MayBeAbsent bool
	// Addresses, if not nil, are the only ones that a watch needs judged again.
	Addresses map[netip.Addr]bool
}

// Narrows reports whether t is less than the whole node.
func (t Target) Narrows() bool {
	return t.Service != "" || t.Balancer != "" || t.VIP.IsValid() || t.Only != nil || t.Addresses != nil
}

// HasBalancer reports whether a load balancer's owner is asked about.
func (t Target) HasBalancer(lb *ovnnb.LoadBalancer) bool {
	byService := t.Service == "" || t.Service == lb.Service || t.Service == lb.OctaviaID
	byName := t.Balancer == "" || t.Balancer == lb.Name || t.Balancer == lb.UUID || t.Balancer == incusName(lb)
	return byService && byName
}

// HasAddr reports whether an address is asked about, whoever owns it.
func (t Target) HasAddr(addr netip.AddrPort) bool {
	if t.Addresses != nil && !t.Addresses[addr.Addr()] {
		return false
	}
	return !t.VIP.IsValid() || t.VIP == addr || t.VIP == netip.AddrPortFrom(addr.Addr(), 0)
}

// Has reports whether a VIP is asked about.
func (t Target) Has(v *VIP) bool {
	if !t.HasBalancer(v.LB) || !t.HasAddr(v.Addr) {
		return false
	}
	return t.Only == nil || t.Only(v)
}

// String describes t for a message.
func (t Target) String() string {
	var parts []string
	if owner := cmp.Or(t.Service, t.Balancer); owner != "" {
		parts = append(parts, strconv.Quote(owner))
	}
	if t.VIP.IsValid() {
		parts = append(parts, "the VIP "+endpoint.Format(t.VIP))
	}
	return cmp.Or(t.Label, strings.Join(parts, " with "))
}
